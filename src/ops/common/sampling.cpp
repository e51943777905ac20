#include "ops/common/sampling.h"

#include <algorithm>
#include <cmath>

#include "base/range.h"
#include "base/strided.h"
#include "ops/common/choices.h"
#include "ops/common/elements.h"
#include "ops/common/products.h"
#include "ops/common/resampling.h"

namespace linnet::ops {
namespace {

// Enough to fill a cache line of each channel.
constexpr int64_t kBlockPositions = 32;

int filter_radius(const Attributes& attributes) {
  constexpr std::array kRadii = {1, 0, 2};
  return kRadii[choice<size_t>(attributes, "mode", {"linear", "nearest", "cubic"})];
}

template <typename Real>
Real grid_position(double coordinate, int64_t length, bool align_corners) {
  const Real shifted = static_cast<Real>(coordinate) + 1;
  const auto size = static_cast<Real>(length);
  return align_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
}

}  // namespace

Taps linear_taps(double coordinate, int64_t length) {
  Taps taps;
  const bool reaches = coordinate > -1 && coordinate < static_cast<double>(length);
  if (!reaches || length == 0) return taps;
  const auto below = static_cast<int64_t>(std::floor(coordinate));
  const double fraction = coordinate - static_cast<double>(below);
  if (below >= 0) taps.add(below, 1 - fraction);
  if (below + 1 < length) taps.add(below + 1, fraction);
  return taps;
}

GridSampler::GridSampler(const Attributes& attributes)
    : radius_(filter_radius(attributes)),
      padding_(choice<Padding>(attributes, "padding_mode", {"zeros", "border", "reflection"})),
      align_corners_(attributes.integer("align_corners", 0) != 0) {}

Taps GridSampler::taps_at(double coordinate, int64_t length, DType dtype) const {
  constexpr double kCubicSlope = -0.75;
  Taps taps;
  if (length == 0) return taps;
  double x = dtype == DType::kF64 ? grid_position<double>(coordinate, length, align_corners_)
                                  : grid_position<float>(coordinate, length, align_corners_);
  if (std::isnan(x)) {
    taps.add(0, x);
    return taps;
  }
  x = std::clamp<double>(x, -2 * kMaxElements, 2 * kMaxElements);
  if (radius_ == 0) x = std::rint(x);
  const auto below = static_cast<int64_t>(std::floor(x));
  for (int64_t position = below + std::min(1 - radius_, 0); position <= below + radius_;
       ++position) {
    const double distance = std::abs(static_cast<double>(position) - x);
    const double weight = radius_ == 2 ? cubic_weight(distance, kCubicSlope) : 1 - distance;
    if (position >= 0 && position < length) {
      taps.add(position, weight);
    } else if (padding_ != Padding::kZeros) {
      add_outside(position, weight, length, taps);
    }
  }
  return taps;
}

void GridSampler::add_outside(int64_t position, double weight, int64_t length, Taps& taps) const {
  if (padding_ == Padding::kReflection && length > 1) {
    // The mirrors stand on the end positions, or else half a position beyond them.
    const int64_t period = 2 * (align_corners_ ? length - 1 : length);
    position -= floor_div(position, period) * period;
    if (position >= length) position = period - position - (align_corners_ ? 0 : 1);
  }
  taps.add(std::clamp<int64_t>(position, 0, length - 1), weight);
}

Images::Images(const Call& call, const TensorView& tensor)
    : shape_(tensor.shape),
      strides_(shape_.strides()),
      positions_(shape_.elements(2, shape_.rank())),
      values_(load<double>(call, rearranged(call, tensor, {shape_[0], positions_, shape_[1]},
                                            {shape_[1] * positions_, 1, positions_}))) {}

void Images::add_sample(int64_t image, std::span<const Taps> taps, double weight,
                        int64_t first_channel, std::span<double> sums) const {
  add_from(at(image, 0) + first_channel, taps, weight, sums);
}

void Images::add_from(const double* corner, std::span<const Taps> taps, double weight,
                      std::span<double> sums) const {
  constexpr size_t kFewestForVectors = 8;
  const int64_t stride = shape_[1] * strides_[shape_.rank() - taps.size()];
  const Taps& first = taps.front();
  for (size_t tap = 0; tap < first.count; ++tap) {
    const double* source = corner + first.positions[tap] * stride;
    const double product = weight * first.weights[tap];
    if (taps.size() > 1) {
      add_from(source, taps.subspan(1), product, sums);
    } else if (sums.size() >= kFewestForVectors) {
      add_products(std::span(&product, 1), source, sums);
    } else {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += product * source[i];
    }
  }
}

ChannelWriter::ChannelWriter(const Call& call, const TensorView& output)
    : output_(output),
      positions_(output.shape.elements(2, output.shape.rank())),
      block_(call.scratch.take<double>(kBlockPositions * output.shape[1])),
      converted_(scratch_tensor(call, output.dtype, {kBlockPositions, output.shape[1]})) {}

std::span<double> ChannelWriter::next() {
  if (pending_ == room_) finish();
  const int64_t channels = output_.shape[1];
  const std::span<double> row = block_.subspan(pending_++ * channels, channels);
  std::ranges::fill(row, 0);
  return row;
}

void ChannelWriter::finish() {
  const int64_t channels = output_.shape[1];
  const size_t size = size_of(output_.dtype);
  convert(DType::kF64, block_.data(), 1, output_.dtype, converted_.data, pending_ * channels);
  const int64_t offset = stored_ / positions_ * channels * positions_ + stored_ % positions_;
  copy_strided(size, {channels, pending_}, converted_.data, {1, channels},
               output_.bytes() + offset * size, {positions_, 1});
  stored_ += pending_;
  pending_ = 0;
  room_ = std::min(kBlockPositions, positions_ - stored_ % positions_);
}

Profile sampling_profile(std::string_view summary) {
  using enum Preservation;
  return {
      .computation_structures = {Structure::kWeightedAggregation},
      .preservation_classes = {kOrder, kRepresentation, kRematerialization},
      .possible_primitives = {"indexed_load", "vector_map"},
      .pipeline = {"map coordinates", "weigh", "accumulate"},
      .summary = summary,
  };
}

}  // namespace linnet::ops
