// MaxUnpool and Col2Im, which put the contents of windows back into an image.
#include <algorithm>
#include <cstring>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/window.h"

namespace linnet::ops {
namespace {

// A canonical node has only `output_shape`.
Values expand_unpool(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  const Value& input = *required_input(source, 0);
  check_rank_at_least(input, 3, "the input");
  const Dims& kernel = attributes.dims("kernel_shape");
  check_count(kernel.size(), input.rank() - 2, "kernel_shape");
  const SourceWindow window(builder, attributes, sizes_between(input.shape, 2, input.rank()),
                            kernel);
  Dims shape = input.shape;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    builder.require_at_least(kernel[axis], 1, "the kernel is empty");
    shape[2 + axis] = (window.lengths[axis] - 1) * window.strides[axis] + kernel[axis] -
                      window.begin_pads[axis] - window.end_pads[axis];
  }
  if (attributes.has("output_shape")) shape = attributes.dims("output_shape");
  return {builder.add("MaxUnpool", source.inputs, {{"output_shape", std::move(shape)}})};
}

void infer_unpool(ShapeRule& rule) {
  const Dims& shape = rule.attributes().dims("output_shape");
  check_count(shape.size(), rule.input(0).rank(), "output_shape");
  input_type(rule, 1, Types::kIndices);
  rule.require_equal(product(rule.input(1).shape), product(rule.input(0).shape),
                     "there must be an index for each element");
  rule.set_output(0, input_type(rule, 0, Types::kNumbers), shape);
}

void run_unpool(const Call& call) {
  const TensorView& output = call.output();
  const size_t size = size_of(output.dtype);
  const int64_t elements = output.elements();
  std::memset(output.data, 0, output.byte_size());
  const std::byte* source = call.input(0).bytes();
  for (const int64_t index : load<int64_t>(call, call.input(1))) {
    if (index < 0 || index >= elements) {
      fail(ErrorCode::kInvalidArgument, "index {} is out of range for an output of {} elements",
           index, elements);
    }
    std::memcpy(output.bytes() + index * size, source, size);
    source += size;
  }
}

// A canonical node also has `blocks`: how many fit along each axis.
Values expand_columns(Builder& builder, const SourceNode& source) {
  const Dims& image = source.attributes.dims("image_shape");
  const Dims& block = source.attributes.dims("block_shape");
  check_count(block.size(), image.size(), "block_shape");
  const SourceWindow window(builder, source.attributes, image, block);
  Dims blocks;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const Dim padded = image[axis] + window.begin_pads[axis] + window.end_pads[axis];
    builder.require_at_least(block[axis], 1, "the block is empty");
    builder.require_at_least(padded, window.extents[axis], "the image is smaller than a block");
    blocks.push_back(floor_div(padded - window.extents[axis], window.strides[axis]) + 1);
  }
  Attributes attributes = window.canonical_attributes();
  attributes.set("image_shape", image);
  attributes.set("block_shape", block);
  attributes.set("blocks", std::move(blocks));
  return {builder.add("Col2Im", source.inputs, std::move(attributes))};
}

void infer_columns(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  const Value& input = rule.input(0);
  if (input.rank() != 3)
    fail(ErrorCode::kModel, "the input must have rank 3, not {}", input.rank());
  const size_t rank = attributes.dims("image_shape").size();
  check_count(attributes.dims("pads").size(), 2 * rank, "pads");
  check_constant_pads(attributes.dims("pads"));
  for (const std::string_view name : {"strides", "dilations"}) steps_of(attributes, name, rank);
  for (const std::string_view name : {"block_shape", "blocks"}) {
    check_count(attributes.dims(name).size(), rank, name);
    for (const Dim& size : attributes.dims(name))
      rule.require_at_least(size, 1, "there are no blocks, or they are empty");
  }
  const Dim taps = product(attributes.dims("block_shape"));
  const Dim channels = floor_div(input.shape[1], taps);
  rule.require_equal(input.shape[1], channels * taps,
                     "the input's second axis is not a multiple of a block's size");
  rule.require_equal(input.shape[2], product(attributes.dims("blocks")),
                     "the input's last axis does not match the number of blocks in the image");
  rule.set_output(0, input_type(rule, 0, Types::kNumbers),
                  joined({input.shape[0], channels}, attributes.dims("image_shape")));
}

// For each element of one channel's columns, its flat position in the image; -1 in the padding.
std::span<const int64_t> targets_of_columns(const Call& call) {
  const Shape image(call.integers("image_shape"));
  const Shape block(call.integers("block_shape"));
  const Shape blocks(call.integers("blocks"));
  const std::vector<int64_t> strides = call.integers("strides");
  const std::vector<int64_t> dilations = call.integers("dilations");
  const std::vector<int64_t> pads = call.integers("pads");
  const size_t rank = image.rank();
  const std::span<int64_t> targets =
      call.scratch.take<int64_t>(block.elements() * blocks.elements());
  Shape tap = Shape::filled(rank, 0);
  Shape place = tap;
  for (int64_t& target : targets) {
    target = 0;
    for (size_t axis = 0; axis < rank && target >= 0; ++axis) {
      const int64_t at = place[axis] * strides[axis] + tap[axis] * dilations[axis] - pads[axis];
      target = at < 0 || at >= image[axis] ? -1 : target * image[axis] + at;
    }
    if (!next_index(place, blocks, rank)) next_index(tap, block, rank);
  }
  return targets;
}

void run_columns(const Call& call) {
  const TensorView& output = call.output();
  const std::span<const int64_t> targets = targets_of_columns(call);
  const int64_t positions = output.shape.elements(2, output.shape.rank());
  with_wide_type(output.dtype, [&]<typename Wide>(Wide) {
    const Wide* source = load<Wide>(call, call.input(0)).data();
    const std::span<Wide> sums = call.scratch.make<Wide>(output.elements());
    for (int64_t plane = 0; plane < std::ssize(sums); plane += positions) {
      for (const int64_t target : targets) {
        if (target >= 0) sums[plane + target] = plus(sums[plane + target], *source);
        ++source;
      }
    }
    store(sums, output);
  });
}

}  // namespace

void define_unpool(OpSet& ops) {
  ops.add({
      .name = "MaxUnpool",
      .inputs = {2, 3},
      .attributes = {{"kernel_shape"},
                     {"pads"},
                     {"strides"},
                     {.name = "output_shape", .input = 2, .symbolic = true}},
      .profile = movement_profile("Puts each element at its index, among zeros."),
      .expand = expand_unpool,
      .infer = infer_unpool,
      .run = run_unpool,
  });
  ops.add({
      .name = "Col2Im",
      .inputs = {3, 3},
      .attributes = {{"dilations"},
                     {"pads"},
                     {"strides"},
                     {.name = "image_shape", .input = 1, .symbolic = true},
                     {.name = "block_shape", .input = 2, .symbolic = true},
                     {.name = "blocks", .symbolic = true, .internal = true}},
      .profile = reduction_profile("Adds overlapping blocks into an image.", nullptr,
                                   {"locate", "accumulate"}),
      .expand = expand_columns,
      .infer = infer_columns,
      .run = run_columns,
  });
}

}  // namespace linnet::ops
