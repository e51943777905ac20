// What Conv and ConvTranspose share. Their canonical nodes have `strides`, `dilations`, `pads`
// (begins, then ends), `group` and `channels_last`; the weights keep ONNX's layout.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/common/operator.h"

namespace linnet::ops {

enum class AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };

// A convolution as a file states it, checked and with its defaults. Lists have an entry for each
// spatial axis.
struct SourceConvolution {
  SourceConvolution(Builder& builder, const SourceNode& source);

  size_t rank() const { return lengths.size(); }

  // Shares out `total` between the two ends of an axis.
  void split_padding(size_t axis, const Dim& total);

  Value* add_to(Builder& builder, std::string_view op, const SourceNode& source) const;

  AutoPad auto_pad;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  Dims lengths;  // of the input
  Dims extents;  // from the first tap to the last
  Dims begin_pads;
  Dims end_pads;
};

enum class Direction : uint8_t { kForward, kTransposed };

void infer_convolution(ShapeRule& rule, Direction direction);
void run_convolution(const Call& call, Direction direction);
Access convolution_access(const Node& node, size_t input, size_t axis, Direction direction);

// The attributes that both operators accept.
std::vector<AttributeDef> convolution_attributes();

inline bool is_channels_last(const Attributes& attributes) {
  return attributes.integer("channels_last", 0) != 0;
}

}  // namespace linnet::ops
