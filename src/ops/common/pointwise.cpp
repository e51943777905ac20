#include "ops/common/pointwise.h"

#include <algorithm>

namespace linnet::ops {

Operand::Operand(const Call& call, size_t input) {
  const TensorView& tensor = call.input(input);
  dtype = tensor.dtype;
  step = tensor.elements() == 1 ? 0 : 1;
  data = step == 0 ? tensor.bytes() : broadcast_to(call, tensor, call.output().shape).bytes();
}

template <typename Wide>
Batches<Wide>::Batches(const Call& call) : call_(call) {
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    operands_.at(input) = Operand(call, input);
  }
}

template <typename Wide>
bool Batches<Wide>::next() {
  const TensorView& output = call_.output();
  convert(dtype_of<Wide>(), values_[0].data(), 1, output.dtype,
          output.bytes() + begin_ * size_of(output.dtype), size_);
  begin_ += size_;
  size_ = std::min(kSize, output.elements() - begin_);
  for (size_t input = 0; input < call_.inputs.size(); ++input) {
    const Operand& operand = operands_[input];
    convert(operand.dtype, operand.data + begin_ * operand.step * size_of(operand.dtype),
            operand.step, dtype_of<Wide>(), values_[input].data(), size_);
  }
  return size_ > 0;
}

template class Batches<double>;
template class Batches<int64_t>;
template class Batches<uint64_t>;

Dims broadcast_inputs(ShapeRule& rule) {
  const size_t expected = rule.node().op->inputs.min;
  if (rule.node().op->inputs.max == expected && rule.input_count() != expected) {
    fail(ErrorCode::kModel, "it must have {} inputs, not {}", expected, rule.input_count());
  }
  Dims shape = rule.input(0).shape;
  for (size_t index = 1; index < rule.input_count(); ++index) {
    shape = rule.broadcast(shape, rule.input(index).shape);
  }
  return shape;
}

OpDef pointwise(const PointwiseRow& row) {
  return {
      .name = row.name,
      .inputs = {row.inputs, row.inputs},
      .profile = pointwise_profile(row.summary),
      .infer = row.infer,
      .run = row.run,
      .symbolic = row.symbolic,
      .data_inputs = Arity::kMany,
      .follows_layout = true,
  };
}

}  // namespace linnet::ops
