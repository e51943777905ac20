// Kernels that copy elements: each thread finds where its own output comes from.
#include <algorithm>

#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/store.h"
#include "base/error.h"
#include "ops/common/indices.h"

namespace linnet::gpu {
namespace {

// It fills `span` elements, from `first` on, of each of the output's rows.
constexpr std::string_view kConcat = R"(
int item = group * $threads + thread;
await_inputs();
if (item < $rows * $span) {
  int row = item / $span;
  int position = item % $span;
  float element = 0.0f;
  $choices
  $output[row * $row_length + $first + position] = element;
}
)";

constexpr std::string_view kConcatChoice = R"(
if (position >= $begin && position < $begin + $length) {
  element = $input[row * $length + position - $begin];
}
)";

constexpr std::string_view kPadAxis = R"(
{
  int position = at / $output_stride % $outputs - $first;
  $repeat
  inside = inside && position >= 0 && position < $kept;
  source += (position + $cropped) * $input_stride;
}
)";

// Follows `source`, a position of one stage's output, back along one axis.
constexpr std::string_view kStageAxis = R"(
{
  int position = later / $output_stride % $outputs - $before;
  inside = inside && position >= 0 && position < $length;
  source += position * $input_stride;
}
)";

// The remainder of a negative number is not defined in every shading language.
std::string_view repeating_code(std::string_view mode) {
  if (mode == "edge") return "position = min(max(position, 0), $kept - 1);";
  if (mode == "wrap")
    return "position = pick(position % $kept, $kept - 1 - (-1 - position) % $kept, position < 0);";
  if (mode != "reflect") return "";
  return "position = max(position, -position) % max(2 * $kept - 2, 1);\n"
         "position = pick(2 * $kept - 2 - position, position, position < $kept);";
}

Dim elements_from(const Dims& shape, size_t axis) {
  return product(std::span(shape).subspan(axis));
}

}  // namespace

Plan lower_concat(const Node& node, const Target& target) {
  const size_t axis = node.attributes.integer("axis");
  const Dims& shape = node.output()->shape;
  const Dim rows = product(std::span(shape).first(axis));
  const size_t most = std::min<size_t>(target.traits.max_buffers - 1, 16);
  Variant variant = {"concat"};
  Dim first = 0;
  for (size_t begin = 0; begin < node.inputs.size(); begin += most) {
    Writer writer(target, node, "concat", usual_threads(target.traits));
    std::string choices;
    Dim span = 0;
    for (size_t input = begin; input < std::min(begin + most, node.inputs.size()); ++input) {
      const Dim length = elements_from(node.inputs[input]->shape, axis);
      if (length == 0) continue;
      choices += expand(kConcatChoice, {{"begin", writer.size(span)},
                                        {"length", writer.size(length)},
                                        {"input", writer.read({Binding::Kind::kInput, input})}});
      span = span + length;
    }
    if (span == 0) continue;
    const Fields fields = {
        {"rows", writer.size(rows)},   {"span", writer.size(span)},
        {"first", writer.size(first)}, {"row_length", writer.size(elements_from(shape, axis))},
        {"choices", choices},          {"output", writer.write({Binding::Kind::kOutput, 0})}};
    variant.dispatches.push_back(
        writer.finish(kConcat, fields, ceil_div(rows * span, writer.threads())));
    first = first + span;
  }
  return {{std::move(variant)}};
}

Plan lower_pad(const Node& node, const Target& target) {
  ElementKernel kernel(target, node, "pad");
  Writer& writer = kernel.writer();
  const Strided input = Strided::input(node, 0);
  const Dims& shape = node.output()->shape;
  const Dims strides = dense_strides(shape);
  const std::string_view repeat = repeating_code(node.attributes.text("mode", "constant"));
  std::string code = "int source = 0;\nbool inside = true;\n";
  Dims kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& before = node.attributes.dims("pads")[axis];
    const bool stays = before == 0 && shape[axis] == input.shape[axis];
    kept.push_back(min(before + input.shape[axis], shape[axis]) - max(before, 0));
    if (!repeat.empty() && kept.back().constant().value_or(1) <= 0)
      refuse("it has nothing to repeat");
    code += expand(kPadAxis, {{"output_stride", writer.size(strides[axis])},
                              {"outputs", writer.size(shape[axis])},
                              {"first", writer.size(max(before, 0))},
                              {"cropped", writer.size(max(-before, 0))},
                              {"kept", writer.size(kept.back())},
                              {"repeat", stays ? "" : repeat},
                              {"input_stride", writer.size(input.strides[axis])}});
  }
  const std::string value =
      node.has_input(1) ? writer.read({Binding::Kind::kInput, 1}) + "[0]" : "0.0f";
  code +=
      fmt::format("element = pick({}, {}[source], inside);\n", value, writer.read(input.binding));
  Plan plan = plan_of(kernel.finish(code, {}));
  if (repeat.empty()) return plan;
  plan.prepare = [kept](const Call& call) {
    for (size_t axis = 0; axis < kept.size(); ++axis) {
      if (kept[axis].evaluate(call.symbols) <= 0)
        fail(ErrorCode::kInvalidArgument, "axis {} has no elements for its padding to repeat",
             axis);
    }
    return std::vector<int32_t>();
  };
  return plan;
}

Plan lower_pad_chain(const Node& node, const Target& target) {
  ElementKernel kernel(target, node, "pad_chain");
  Writer& writer = kernel.writer();
  const Attributes& attributes = node.attributes;
  const std::vector<int64_t> ranks = attributes.integers("ranks");
  std::string code = "int source = at;\nint later = 0;\nbool inside = true;\n";
  size_t entry = attributes.dims("from").size();
  for (size_t stage = ranks.size(); stage-- > 0;) {
    code += "later = pick(0, source, inside);\nsource = 0;\n";
    Dim input_stride = 1;
    Dim output_stride = 1;
    for (int64_t left = ranks[stage]; left > 0; --left) {
      const Dim& length = attributes.dims("from")[--entry];
      const Dim& outputs = attributes.dims("to")[entry];
      code += expand(kStageAxis, {{"output_stride", writer.size(max(output_stride, 1))},
                                  {"outputs", writer.size(max(outputs, 1))},
                                  {"before", writer.size(attributes.dims("before")[entry])},
                                  {"length", writer.size(length)},
                                  {"input_stride", writer.size(input_stride)}});
      input_stride = input_stride * length;
      output_stride = output_stride * outputs;
    }
    writer.size(max(input_stride, output_stride));  // which is checked against the limit
  }
  code += fmt::format("element = pick(0.0f, {}[source], inside);\n",
                      writer.read({Binding::Kind::kInput, 0}));
  return plan_of(kernel.finish(code, {}));
}

// The indices are integers, so the host has them, and can report one that is out of range.
Plan lower_gather(const Node& node, const Target& target) {
  ElementKernel kernel(target, node, "gather");
  Writer& writer = kernel.writer();
  const size_t axis = node.attributes.integer("axis");
  const Dims& shape = node.inputs[0]->shape;
  Plan plan =
      plan_of(kernel.finish("element = $input[(at / $inner / $count * $length + $positions[at / "
                            "$inner % $count]) * $inner + "
                            "at % $inner];",
                            {{"input", writer.read({Binding::Kind::kInput, 0})},
                             {"positions", writer.read({Binding::Kind::kTable, 0}, "int")},
                             {"inner", writer.size(elements_from(shape, axis + 1))},
                             {"count", writer.size(product(node.inputs[1]->shape))},
                             {"length", writer.size(shape[axis])}}));
  plan.host_inputs = {1};
  plan.prepare = [length = shape[axis]](const Call& call) {
    const std::span<const int64_t> positions =
        ops::load_positions(call, call.input(1), length.evaluate(call.symbols));
    return std::vector<int32_t>(positions.begin(), positions.end());
  };
  return plan;
}

}  // namespace linnet::gpu
