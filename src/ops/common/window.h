// What all operators that slide a window share. Their canonical nodes have `strides`, `dilations`
// and `pads` (begins, then ends), for the spatial axes only.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/common/operator.h"

namespace linnet::ops {

enum class AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };

// A window as a file states it, checked and with its defaults. Lists have an entry for each spatial
// axis.
struct SourceWindow {
  SourceWindow(Builder& builder, const Attributes& attributes, Dims input_lengths,
               const Dims& taps);

  size_t rank() const { return lengths.size(); }

  // Shares out `total` between the two ends of an axis.
  void split_padding(size_t axis, const Dim& total);

  // If `auto_pad` asks for it, pads so that there is one output for each stride of the input.
  void apply_same_padding(const Symbols& symbols);

  Attributes canonical_attributes() const;

  AutoPad auto_pad;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  Dims lengths;  // of the input
  Dims extents;  // from the first tap to the last
  Dims begin_pads;
  Dims end_pads;
};

// `strides` or `dilations`, checked. They are all 1 if absent.
std::vector<int64_t> steps_of(const Attributes& attributes, std::string_view name, size_t rank);

inline Dim extent_of(const Dim& taps, int64_t dilation) { return (taps - 1) * dilation + 1; }

inline bool is_channels_last(const Attributes& attributes) {
  return attributes.integer("channels_last", 0) != 0;
}

}  // namespace linnet::ops
