#include <algorithm>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

// One byte for each element, which is zero only where the element is.
std::span<const uint8_t> truth_of(const Call& call) {
  const TensorView& input = call.input(0);
  if (input.dtype == DType::kBool) return input.span<const uint8_t>();
  const std::span<uint8_t> truth = call.scratch.take<uint8_t>(input.elements());
  convert(input.dtype, input.data, 1, DType::kBool, truth.data(), input.elements());
  return truth;
}

void infer(ShapeRule& rule) {
  rule.set_output(0, DType::kI64, {Dim(std::ssize(rule.input(0).shape)), rule.measured_size()});
}

void measure(const Call& call, std::span<int64_t> sizes) {
  sizes[0] = std::ranges::count_if(truth_of(call), [](uint8_t flag) { return flag != 0; });
}

void run(const Call& call) {
  const Shape& shape = call.input(0).shape;
  const int64_t count = call.output().shape[1];
  auto* column = call.output().as<int64_t>();
  Shape index = Shape::filled(shape.rank(), 0);
  for (const uint8_t flag : truth_of(call)) {
    if (flag != 0) {
      for (size_t axis = 0; axis < shape.rank(); ++axis) column[axis * count] = index[axis];
      ++column;
    }
    next_index(index, shape, shape.rank());
  }
}

Values expand_compress(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Expr data =
      source.attributes.has("axis") ? inputs[0] : inputs[0].reshape({product(inputs[0]->shape)});
  const Expr condition = inputs[1].require_type(DType::kBool, "the condition");
  const Expr chosen = condition.require_rank(1, "the condition").apply("NonZero");
  return {data.gather(chosen.reshape({chosen.size(1)}), axis_attribute(source, 0, data->rank()))};
}

}  // namespace

void define_non_zero(OpSet& ops) {
  ops.add({
      .name = "NonZero",
      .profile = {.computation_structures = {Structure::kScan},
                  .possible_primitives = {"prefix_sum", "stream_compaction"},
                  .pipeline = {"count", "write indices"},
                  .summary = "Lists the indices of the elements that are not zero."},
      .infer = infer,
      .run = run,
      .measure = measure,
  });
  ops.add({
      .name = "Compress",
      .inputs = {2, 2},
      .attributes = {{"axis", Role::kAxes}},
      .profile = movement_profile("Keeps the positions along an axis where a condition is true."),
      .expand = expand_compress,
  });
}

}  // namespace linnet::ops
