// Reading index tensors. Everything here throws on an index out of range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/call.h"
#include "ir/shape_rule.h"

namespace linnet::ops {

// The positions that `indices` name along an axis of `length`, in scratch memory.
std::span<int64_t> load_positions(const Call& call, const TensorView& indices, int64_t length);

// Each row of `indices` names a block of `data`: a position on each axis from `batch_axes` on.
// Gives the blocks' numbers, in scratch memory.
std::span<int64_t> load_blocks(const Call& call, const TensorView& indices, const Shape& data,
                               size_t batch_axes);

// The shape of all the blocks that input 1 names in input 0, as load_blocks reads them.
Dims shape_of_blocks(ShapeRule& rule, size_t batch_axes);

// Each element of input 1 names one of input 0: that at its own index, but for the position along
// the node's `axis`, which it holds. The first checks the shapes; the second gives the offsets.
void check_element_indices(ShapeRule& rule);
std::span<int64_t> load_element_offsets(const Call& call);

// Copies the numbered blocks of `source`, one after another.
void gather_blocks(const std::byte* source, std::span<const int64_t> blocks, size_t block_bytes,
                   std::byte* target);

}  // namespace linnet::ops
