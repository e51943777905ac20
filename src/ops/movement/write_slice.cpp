// Input 0, with input 1 written over it from the index `starts` on. This is how a cache grows.
//
// With `in_place` the result is input 0's own memory, so a graph's input then outlasts the run as
// state. Whoever adds such a node makes sure that nothing reads what it overwrites.
#include <cstring>

#include "base/strided.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

void infer(ShapeRule& rule) {
  const Dims& whole = rule.input(0).shape;
  const Dims& part = rule.input(1).shape;
  const Dims& starts = rule.attributes().dims("starts");
  if (part.size() != whole.size()) fail(ErrorCode::kModel, "the inputs differ in rank");
  check_count(starts.size(), whole.size(), "starts");
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    rule.require_at_least(starts[axis], 0, "the slice starts before the tensor");
    rule.require_at_least(whole[axis], starts[axis] + part[axis], "the slice ends past the tensor");
  }
  rule.set_output(0, common_type(rule, Types::kAny), whole);
}

void run(const Call& call) {
  const TensorView& whole = call.output();
  const TensorView& part = call.input(1);
  if (whole.data != call.input(0).data) {
    std::memcpy(whole.data, call.input(0).data, whole.byte_size());
  }
  if (part.elements() == 0) return;
  const Shape strides = whole.shape.strides();
  const size_t size = size_of(whole.dtype);
  const int64_t first = offset_of(Shape(call.integers("starts")), strides);
  copy_strided(size, part.shape, part.data, part.shape.strides(), whole.bytes() + first * size,
               strides);
}

}  // namespace

void define_write_slice(OpSet& ops) {
  ops.add({
      .name = "linnet.WriteSlice",
      .internal = true,
      .inputs = {2, 2},
      .attributes = {{"in_place"}, {.name = "starts", .symbolic = true}},
      .profile = movement_profile("Overwrites a part of a tensor."),
      .infer = infer,
      .run = run,
      .data_inputs = 2,
  });
}

}  // namespace linnet::ops
