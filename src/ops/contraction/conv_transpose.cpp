#include "ops/common/convolution.h"

namespace linnet::ops {
namespace {

// The spatial sizes that `output_shape` or `auto_pad` ask for. Empty if the pads decide them.
Dims requested_lengths(const SourceConvolution& conv, const Attributes& attributes) {
  Dims lengths = to_dims(integers_or(attributes, "output_shape", {}));
  // Some exporters list the batch and the channels too.
  if (lengths.size() == conv.rank() + 2) return sizes_between(lengths, 2, lengths.size());
  if (!lengths.empty()) {
    check_count(lengths.size(), conv.rank(), "output_shape");
  } else if (conv.auto_pad == AutoPad::kSameUpper || conv.auto_pad == AutoPad::kSameLower) {
    for (size_t axis = 0; axis < conv.rank(); ++axis) {
      lengths.push_back(conv.lengths[axis] * conv.strides[axis]);
    }
  }
  return lengths;
}

Values expand(Builder& builder, const SourceNode& source) {
  SourceConvolution conv(builder, source);
  const Dims requested = requested_lengths(conv, source.attributes);
  const auto extra =
      integers_or(source.attributes, "output_padding", std::vector<int64_t>(conv.rank(), 0));
  check_count(extra.size(), conv.rank(), "output_padding");
  for (size_t axis = 0; axis < conv.rank(); ++axis) {
    builder.require_at_least(extra[axis], 0, "'output_padding' must not be negative");
    if (requested.empty()) {
      conv.end_pads[axis] = conv.end_pads[axis] - extra[axis];
      continue;
    }
    // An output longer than the kernel reaches grows at its end.
    const Dim reached = (conv.lengths[axis] - 1) * conv.strides[axis] + conv.extents[axis];
    conv.split_padding(axis, builder.symbols().max(reached + extra[axis] - requested[axis], 0));
    conv.end_pads[axis] = reached - requested[axis] - conv.begin_pads[axis];
  }
  return {conv.add_to(builder, "ConvTranspose", source)};
}

Access access(const Node& node, size_t input, size_t axis) {
  return convolution_access(node, input, axis, Direction::kTransposed);
}

}  // namespace

void define_conv_transpose(OpSet& ops) {
  std::vector<AttributeDef> attributes = convolution_attributes();
  attributes.insert(attributes.end(), {{"output_padding"}, {"output_shape"}});
  ops.add({
      .name = "ConvTranspose",
      .inputs = {2, 3},
      .attributes = std::move(attributes),
      .profile = contraction_profile("Spreads each input position over a kernel of outputs.",
                                     access, {"polyphase", "direct", "packed_gemm"}),
      .expand = expand,
      .infer = [](ShapeRule& rule) { infer_convolution(rule, Direction::kTransposed); },
      .run = [](const Call& call) { run_convolution(call, Direction::kTransposed); },
  });
}

}  // namespace linnet::ops
