// DepthToSpace, SpaceToDepth and CenterCropPad, which become reshapes, transposes and pads.
#include "ops/common/choices.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// An image of shape [batch, channels, height, width], and the square blocks to move.
struct Blocks {
  enum class Order : uint8_t { kChannelsInside, kChannelsOutside };

  explicit Blocks(const SourceNode& source)
      : input(required_input(source, 0)),
        size(source.attributes.integer("blocksize")),
        order(choice<Order>(source.attributes, "mode", {"DCR", "CRD"})) {
    if (input->rank() != 4) {
      fail(ErrorCode::kModel, "the input must have rank 4, not {}", input->rank());
    }
    if (size < 1 || size > kMaxStep) {
      fail(ErrorCode::kModel, "'blocksize' must be from 1 to {}, not {}", kMaxStep, size);
    }
  }

  Value* move(Builder& builder, Dims split, Dims permutation, Dims merged) const {
    Value* moved = builder.add("Transpose", {reshape(builder, input, std::move(split))},
                               {{"perm", std::move(permutation)}});
    return reshape(builder, moved, std::move(merged));
  }

  Value* input;
  int64_t size;
  Order order;
};

Dim divided(Builder& builder, const Dim& size, int64_t divisor, std::string_view what) {
  Dim quotient = floor_div(size, divisor);
  builder.require_equal(size, quotient * divisor,
                        fmt::format("the {} must be a multiple of {}", what, divisor));
  return quotient;
}

Values expand_depth_to_space(Builder& builder, const SourceNode& source) {
  const Blocks blocks(source);
  const Dims& in = blocks.input->shape;
  const int64_t size = blocks.size;
  const Dim channels = divided(builder, in[1], size * size, "number of channels");
  const Dims out = {in[0], channels, in[2] * size, in[3] * size};
  if (blocks.order == Blocks::Order::kChannelsInside) {
    return {
        blocks.move(builder, {in[0], size, size, channels, in[2], in[3]}, {0, 3, 4, 1, 5, 2}, out)};
  }
  return {
      blocks.move(builder, {in[0], channels, size, size, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, out)};
}

Values expand_space_to_depth(Builder& builder, const SourceNode& source) {
  const Blocks blocks(source);
  const Dims& in = blocks.input->shape;
  const int64_t size = blocks.size;
  const Dim height = divided(builder, in[2], size, "height");
  const Dim width = divided(builder, in[3], size, "width");
  const bool inside = blocks.order == Blocks::Order::kChannelsInside;
  return {blocks.move(builder, {in[0], in[1], height, size, width, size},
                      inside ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4},
                      {in[0], in[1] * size * size, height, width})};
}

// An odd position is added or removed at the end.
Values expand_center_crop_pad(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const size_t rank = input->rank();
  const auto axes = normalize_axes(integers_or(source.attributes, "axes", all_axes(rank)), rank);
  const Dims& wanted = source.attributes.dims("shape");
  check_count(wanted.size(), axes.size(), "shape");
  Dims pads(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    builder.require_at_least(wanted[i], 0, "'shape' must not be negative");
    const Dim growth = wanted[i] - input->shape[axes[i]];
    pads[axes[i]] = floor_div(builder.symbols().max(growth, 0), 2) -
                    floor_div(builder.symbols().max(-growth, 0), 2);
    pads[rank + axes[i]] = growth - pads[axes[i]];
  }
  return {builder.add("Pad", {input}, {{"pads", std::move(pads)}, {"mode", "constant"}})};
}

}  // namespace

void define_image_blocks(OpSet& ops) {
  ops.add({
      .name = "DepthToSpace",
      .attributes = {{"blocksize"}, {"mode"}},
      .profile = view_profile("Spreads channels over square blocks of positions."),
      .expand = expand_depth_to_space,
  });
  ops.add({
      .name = "SpaceToDepth",
      .attributes = {{"blocksize"}, {"mode"}},
      .profile = view_profile("Gathers square blocks of positions into channels."),
      .expand = expand_space_to_depth,
  });
  ops.add({
      .name = "CenterCropPad",
      .inputs = {2, 2},
      .attributes = {{"axes"}, {.name = "shape", .input = 1, .symbolic = true}},
      .profile = movement_profile("Crops or pads axes evenly at both ends, to given sizes."),
      .expand = expand_center_crop_pad,
  });
}

}  // namespace linnet::ops
