// Reading images between their positions, for the operators whose coordinates are data.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "ir/call.h"
#include "ir/profile.h"

namespace linnet::ops {

// The positions that one coordinate reads along an axis, with their weights.
struct Taps {
  void add(int64_t position, double weight) {
    positions[count] = position;
    weights[count++] = weight;
  }

  std::array<int64_t, 4> positions{};
  std::array<double, 4> weights{};
  size_t count = 0;
};

// Linear interpolation, with zeros all round the axis.
Taps linear_taps(double coordinate, int64_t length);

// What GridSample reads for one coordinate of its grid.
class GridSampler {
 public:
  explicit GridSampler(const Attributes& attributes);  // throws if a mode is unknown

  size_t most_taps() const { return size_t{1} << static_cast<size_t>(radius_); }

  // `dtype` is the grid's: its precision decides the nearest position.
  Taps taps_at(double coordinate, int64_t length, DType dtype) const;

 private:
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  void add_outside(int64_t position, double weight, int64_t length, Taps& taps) const;

  int radius_;  // of the filter: 0 for nearest, 1 for linear and 2 for cubic
  Padding padding_;
  bool align_corners_;
};

// A tensor [batch, channels, spatial...], copied to scratch memory with its channels last, so that
// the work of finding a position is shared by all of them.
class Images {
 public:
  Images(const Call& call, const TensorView& tensor);

  // The channels at a flat spatial position.
  const double* at(int64_t image, int64_t position) const {
    return values_.data() + (image * positions_ + position) * shape_[1];
  }

  // Adds `weight` times a sample to `sums`, for the channels from `first_channel` on. `taps` has an
  // entry for each spatial axis.
  void add_sample(int64_t image, std::span<const Taps> taps, double weight, int64_t first_channel,
                  std::span<double> sums) const;

 private:
  void add_from(const double* corner, std::span<const Taps> taps, double weight,
                std::span<double> sums) const;

  Shape shape_;
  Shape strides_;
  int64_t positions_;
  std::span<const double> values_;
};

// Fills a tensor [batch, channels, spatial...] with all the channels of one position at a time.
class ChannelWriter {
 public:
  ChannelWriter(const Call& call, const TensorView& output);

  // Zeroed, for the next position in order. The last one must be followed by finish().
  std::span<double> next();
  void finish();

 private:
  const TensorView& output_;
  int64_t positions_;
  std::span<double> block_;  // [position, channel], for up to kBlockPositions of one image
  TensorView converted_;
  int64_t stored_ = 0;  // positions, over all the images
  int64_t pending_ = 0;
  int64_t room_ = 0;  // the positions that this block may have
};

// For an operator that sums input elements at places, and with weights, that it finds in its data.
Profile sampling_profile(std::string_view summary);

}  // namespace linnet::ops
