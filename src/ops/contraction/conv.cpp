#include "ops/common/convolution.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  SourceConvolution conv(builder, source);
  conv.apply_same_padding(builder.symbols());
  return {conv.add_to(builder, "Conv", source)};
}

Access access(const Node& node, size_t input, size_t axis) {
  return convolution_access(node, input, axis, Direction::kForward);
}

}  // namespace

void define_conv(OpSet& ops) {
  ops.add({
      .name = "Conv",
      .inputs = {2, 3},
      .attributes = convolution_attributes(),
      .profile = contraction_profile("Slides a kernel of weights over the spatial axes.", access,
                                     {"direct", "depthwise", "packed_gemm", "winograd"}),
      .expand = expand,
      .infer = [](ShapeRule& rule) { infer_convolution(rule, Direction::kForward); },
      .run = [](const Call& call) { run_convolution(call, Direction::kForward); },
  });
}

}  // namespace linnet::ops
