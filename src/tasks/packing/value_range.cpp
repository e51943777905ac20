#include "tasks/packing/value_range.h"

#include <algorithm>
#include <cmath>

namespace linnet::packing {
namespace {

constexpr int64_t kBins = 2048;
constexpr double kHighestCode = 255;

CodeScale codes_between(double low, double high) {
  constexpr double kSmallestScale = 1e-20;  // products of scales must stay clear of denormals
  if (low == high) return {};
  const double scale = std::max((high - low) / kHighestCode, kSmallestScale);
  return {static_cast<float>(scale), static_cast<uint8_t>(std::nearbyint(-low / scale))};
}

}  // namespace

bool ValueRange::cover(std::span<const float> numbers) {
  float low = 0;
  float high = 0;
  bool is_finite = true;
  for (const float number : numbers) {
    low = std::min(low, number);
    high = std::max(high, number);
    is_finite &= std::isfinite(number);
  }
  low_ = std::min<double>(low_, low);
  high_ = std::max<double>(high_, high);
  return is_finite;
}

void ValueRange::count(std::span<const float> numbers) {
  if (low_ == high_) return;
  counts_.resize(kBins);
  const double per_unit = kBins / (high_ - low_);
  for (const float number : numbers) {
    const auto bin = static_cast<int64_t>((number - low_) * per_unit);
    counts_[std::clamp<int64_t>(bin, 0, kBins - 1)] += number != 0 ? 1 : 0;
  }
}

double ValueRange::error_with(const CodeScale& codes) const {
  const double lowest = -double{codes.scale} * codes.zero;
  const double highest = lowest + kHighestCode * codes.scale;
  const double rounding = double{codes.scale} * codes.scale / 12;
  double total = 0;
  for (int64_t bin = 0; bin < std::ssize(counts_); ++bin) {
    const double number = low_ + (static_cast<double>(bin) + 0.5) * (high_ - low_) / kBins;
    const double clipped = number - std::clamp(number, lowest, highest);
    total += static_cast<double>(counts_[bin]) * (rounding + clipped * clipped);
  }
  return total;
}

// Each end in turn is moved to its best place.
CodeScale ValueRange::best_codes() const {
  constexpr int kCandidates = 80;
  constexpr double kShrinking = 0.97;
  double ends[] = {low_, high_};
  double least = error_with(codes_between(low_, high_));
  for (const int end : {1, 0, 1}) {
    double tried[] = {ends[0], ends[1]};
    tried[end] = end == 0 ? low_ : high_;
    for (int candidate = 0; candidate < kCandidates; ++candidate, tried[end] *= kShrinking) {
      const double error = error_with(codes_between(tried[0], tried[1]));
      if (error >= least) continue;
      least = error;
      ends[end] = tried[end];
    }
  }
  return codes_between(ends[0], ends[1]);
}

}  // namespace linnet::packing
