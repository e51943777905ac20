#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

void infer(ShapeRule& rule) {
  const Value& input = rule.input(0);
  const std::optional<Shape> shape = input.static_shape();
  if (!shape || shape->checked_elements() > kMaxContents) {
    fail(ErrorCode::kNotImplemented, "a list of sizes must have a fixed length of at most {}",
         kMaxContents);
  }
  rule.set_output(0, input_type(rule, 0, Types::kIndices), input.shape);
  Dims contents;
  for (int64_t i = 0; i < shape->elements(); ++i) contents.push_back(rule.measured_integer());
  rule.set_contents(0, std::move(contents));
}

void measure(const Call& call, std::span<int64_t> sizes) {
  convert(call.input(0).dtype, call.input(0).data, 1, DType::kI64, sizes.data(), std::ssize(sizes));
}

}  // namespace

void define_read_sizes(OpSet& ops) {
  ops.add({
      .name = "ReadSizes",
      .internal = true,
      .profile = {.possible_primitives = {"host_read"},
                  .pipeline = {"measure", "copy"},
                  .summary = "Makes symbols of the elements of a small integer tensor."},
      .infer = infer,
      .run = copy_input,
      .measure = measure,
  });
}

}  // namespace linnet::ops
