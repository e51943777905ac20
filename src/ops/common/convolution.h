// What Conv and ConvTranspose share. Their canonical nodes have `strides`, `dilations`, `pads`
// (begins, then ends), `group` and `channels_last`; the weights keep ONNX's layout.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/common/window.h"

namespace linnet::ops {

// A convolution as a file states it: the weights give the window.
struct SourceConvolution : SourceWindow {
  SourceConvolution(Builder& builder, const SourceNode& source);

  Value* add_to(Builder& builder, std::string_view op, const SourceNode& source) const;
};

enum class Direction : uint8_t { kForward, kTransposed };

void infer_convolution(ShapeRule& rule, Direction direction);
void run_convolution(const Call& call, Direction direction);
Access convolution_access(const Node& node, size_t input, size_t axis, Direction direction);

// The attributes that both operators accept.
std::vector<AttributeDef> convolution_attributes();

}  // namespace linnet::ops
