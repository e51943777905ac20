#include "formats/lef/control_check.h"

#include <algorithm>

namespace linnet::lef {
namespace {

constexpr size_t kLoopOwnInputs = 2;

void expect(bool holds, std::string_view complaint) {
  if (!holds) fail(ErrorCode::kModel, "{}", complaint);
}

bool is_scalar(const Value& value, DType dtype) {
  return !value.container && value.dtype == dtype && value.rank() == 0;
}

// Whether a value may go where `wanted` is expected. Whatever takes a tensor out of a container
// checks it then.
bool fits(const Value& value, const Outline& wanted) {
  if (container_of(value) != wanted.container) return false;
  return value.container || (value.dtype == wanted.dtype && value.rank() == wanted.sizes.size());
}

// A run sets each lone symbol in an input's shape from that input. One that is also a parameter
// must keep its value, since the body relies on its range.
void require_parameters(Builder& builder, const Body& body, bool is_loop, const Value& inner,
                        const Value& outer, const Dims& sizes) {
  for (size_t axis = 0; axis < inner.rank(); ++axis) {
    const auto found = std::ranges::find(body.parameters, inner.shape[axis].as_symbol());
    if (found == body.parameters.end()) continue;
    expect(!is_loop || found != body.parameters.begin(), "an input's size is the loop's counter");
    builder.require_equal(outer.shape[axis],
                          sizes[body.first_size + (found - body.parameters.begin())],
                          "an input differs from what the body expects");
  }
}

// The same for what an iteration hands to the next.
void require_carried(const Body& body, const Value& input, const Value& output) {
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (std::ranges::count(body.parameters, input.shape[axis].as_symbol()) == 0) continue;
    body.graph->symbols().require({Requirement::Kind::kEqual, output.shape[axis], input.shape[axis],
                                   "a carried value changes its size"},
                                  {});
  }
}

void check_body(Builder& builder, const Body& body, bool is_loop, const Values& inputs,
                const Dims& sizes, const std::vector<Outline>& results) {
  const Values& taken = body.graph->inputs();
  for (size_t i = 0; i < taken.size(); ++i) {
    const Value& given = *inputs[body.first_input + i];
    expect(fits(given, Outline::of(*taken[i])), "an input is not of the type that its body takes");
    require_parameters(builder, body, is_loop, *taken[i], given, sizes);
  }
  std::span<const GraphOutput> outputs = body.graph->outputs();
  if (is_loop) {
    expect(!outputs.empty() && is_scalar(*outputs[0].value, DType::kBool),
           "its body gives no condition");
    expect(taken.size() >= results.size(), "it has more results than carried values");
    outputs = outputs.subspan(1);
  }
  expect(outputs.size() == results.size(), "a body has the wrong number of outputs");
  for (size_t i = 0; i < results.size(); ++i) {
    expect(fits(*outputs[i].value, results[i]), "a body's output is not of its result's type");
    if (!is_loop) continue;
    expect(fits(*taken[i], results[i]), "a carried value is not of its result's type");
    require_carried(body, *taken[i], *outputs[i].value);
  }
}

}  // namespace

void check_control(Builder& builder, std::string_view op, const Values& inputs, const Dims& sizes,
                   const Control& control) {
  const bool is_loop = op == "Loop";
  expect(control.bodies.size() == (is_loop ? 1 : 2), "it has the wrong number of bodies");
  size_t input_count = is_loop ? kLoopOwnInputs : 1;
  const size_t condition = input_count - 1;
  for (const Body& body : control.bodies)
    input_count += body.graph ? body.graph->inputs().size() : 0;
  expect(inputs.size() == input_count && std::ranges::count(inputs, nullptr) == 0,
         "its inputs are not as many as it and its bodies take");
  expect(is_scalar(*inputs[condition], DType::kBool), "its condition must be one bool");
  expect(!is_loop || is_scalar(*inputs[0], DType::kI64), "its limit must be one int64");
  for (const Body& body : control.bodies) {
    if (body.graph) check_body(builder, body, is_loop, inputs, sizes, control.results);
  }
}

}  // namespace linnet::lef
