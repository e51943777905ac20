#include "ops/common/indices.h"

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/strided.h"
#include "ops/common/checks.h"
#include "ops/common/elements.h"

namespace linnet::ops {
namespace {

int64_t checked_position(int64_t index, int64_t length) {
  if (index < -length || index >= length) {
    fail(ErrorCode::kInvalidArgument, "index {} is out of range for an axis of size {}", index,
         length);
  }
  return index < 0 ? index + length : index;
}

}  // namespace

std::span<int64_t> load_positions(const Call& call, const TensorView& indices, int64_t length) {
  const std::span<int64_t> positions = load<int64_t>(call, indices);
  for (int64_t& position : positions) position = checked_position(position, length);
  return positions;
}

std::span<int64_t> load_blocks(const Call& call, const TensorView& indices, const Shape& data,
                               size_t batch_axes) {
  const int64_t batches = indices.shape.elements(0, batch_axes);
  const int64_t rows = indices.shape.elements(batch_axes, indices.shape.rank() - 1);
  const size_t last_axis = batch_axes + indices.shape.back();
  const int64_t* index = indices.dtype == DType::kI64 ? indices.as<const int64_t>()
                                                      : load<int64_t>(call, indices).data();
  const std::span<int64_t> blocks = call.scratch.take<int64_t>(batches * rows);
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t row = 0; row < rows; ++row) {
      int64_t block = batch;
      for (size_t axis = batch_axes; axis < last_axis; ++axis) {
        block = block * data[axis] + checked_position(*index++, data[axis]);
      }
      blocks[batch * rows + row] = block;
    }
  }
  return blocks;
}

Dims shape_of_blocks(ShapeRule& rule, size_t batch_axes) {
  const Value& data = rule.input(0);
  const Value& indices = rule.input(1);
  input_type(rule, 1, Types::kIndices);
  check_rank_at_least(data, batch_axes + 1, "the data");
  check_rank_at_least(indices, batch_axes + 1, "the indices");
  const std::optional<int64_t> depth = indices.shape.back().constant();
  if (!depth)
    fail(ErrorCode::kNotImplemented, "the last axis of the indices must have a fixed size");
  if (batch_axes + *depth > data.rank()) {
    fail(ErrorCode::kModel, "each index names {} axes, but the data has only {} to index", *depth,
         data.rank() - batch_axes);
  }
  for (size_t axis = 0; axis < batch_axes; ++axis) {
    rule.require_equal(data.shape[axis], indices.shape[axis],
                       "the data and the indices differ on a batch axis");
  }
  return joined(sizes_between(indices.shape, 0, indices.rank() - 1),
                sizes_between(data.shape, batch_axes + *depth, data.rank()));
}

void check_element_indices(ShapeRule& rule) {
  const Value& data = rule.input(0);
  const Value& indices = rule.input(1);
  input_type(rule, 1, Types::kIndices);
  const size_t indexed = canonical_axis(rule.attributes().integer("axis"), data.rank());
  if (indices.rank() != data.rank()) {
    fail(ErrorCode::kModel, "the data has rank {}, but the indices have rank {}", data.rank(),
         indices.rank());
  }
  for (size_t axis = 0; axis < data.rank(); ++axis) {
    if (axis == indexed) continue;
    rule.require_at_least(data.shape[axis], indices.shape[axis],
                          "the data is smaller than the indices on an axis that is not indexed");
  }
}

std::span<int64_t> load_element_offsets(const Call& call) {
  const Shape& data = call.input(0).shape;
  const Shape& shape = call.input(1).shape;
  const size_t axis = call.attributes.integer("axis");
  const std::span<int64_t> offsets = load_positions(call, call.input(1), data[axis]);
  Shape strides = data.strides();
  const int64_t indexed_stride = std::exchange(strides[axis], 0);
  Shape index = Shape::filled(shape.rank(), 0);
  for (int64_t& offset : offsets) {
    offset = offset * indexed_stride + offset_of(index, strides);
    next_index(index, shape, shape.rank());
  }
  return offsets;
}

void gather_blocks(const std::byte* source, std::span<const int64_t> blocks, size_t block_bytes,
                   std::byte* target) {
  with_block_size(block_bytes, [=](auto size) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      std::memcpy(target + i * size, source + blocks[i] * size, size);
    }
  });
}

}  // namespace linnet::ops
