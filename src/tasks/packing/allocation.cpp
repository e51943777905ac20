#include "tasks/packing/allocation.h"

#include <algorithm>
#include <cmath>

namespace linnet::packing {
namespace {

using lef::Numbers;

// Rounding to steps of 1 adds noise of power 1/12.
double noise_of(double steps_per_deviation) {
  return 1 / (12 * steps_per_deviation * steps_per_deviation);
}

// The rungs with the least of bytes + price * power.
Allocation at_price(std::span<const Ladder> ladders, double price) {
  Allocation allocation;
  for (const Ladder& ladder : ladders) {
    const auto allowed = std::span(ladder.rungs).subspan(ladder.lowest);
    const auto best = std::ranges::min_element(allowed, {}, [&](const Ladder::Rung& rung) {
      return rung.bytes + price * ladder.sensitivity * rung.noise;
    });
    allocation.rungs.push_back(ladder.lowest + (best - allowed.begin()));
    allocation.bytes += best->bytes;
    allocation.power += ladder.sensitivity * best->noise;
  }
  return allocation;
}

// The last that `fits`, going from the price 2^from towards 2^to; or the first, if none does.
template <typename Fits>
Allocation search(std::span<const Ladder> ladders, double from, double to, const Fits& fits) {
  constexpr int kHalvings = 40;
  for (int step = 0; step < kHalvings; ++step) {
    const double middle = (from + to) / 2;
    (fits(at_price(ladders, std::exp2(middle))) ? from : to) = middle;
  }
  return at_price(ladders, std::exp2(from));
}

constexpr double kPriceBits = 200;

}  // namespace

Ladder Ladder::of(const Layer& layer, const LayerWeights& weights) {
  Ladder ladder;
  const auto add = [&](const Precision& precision, double noise) {
    if (weights.suits(precision))
      ladder.rungs.push_back({precision, weights.estimate_bytes(precision), noise});
  };
  if (layer.role == Layer::Role::kLinear) {
    // These run on the compact kernels, which round the inputs to 8 bits too.
    constexpr double kLargestOfGroup = 2.4;  // in deviations
    constexpr double kInputSteps = 127 / 4.0;
    constexpr double kNibbleSteps = 3.6;
    add({Numbers::kInt4}, noise_of(kNibbleSteps));
    for (const float code : {11.0F, 15.0F, 22.0F, 31.0F, 45.0F, 63.0F, 127.0F})
      add({Numbers::kInt8, code}, noise_of(code / kLargestOfGroup) + noise_of(kInputSteps));
  } else {
    // From about 3 bits to about 11, a third of a bit apart.
    for (int third = 3; third <= 27; ++third) {
      const float fineness = std::exp2(static_cast<float>(third) / 3);
      add({Numbers::kUniform, fineness}, noise_of(fineness));
    }
  }
  const Precision own = weights.own_precision();
  constexpr double kHalfSteps = 1400;
  if (own.numbers == Numbers::kF32) add({Numbers::kF16}, noise_of(kHalfSteps));
  ladder.rungs.push_back({own, weights.estimate_bytes(own), 0});
  return ladder;
}

size_t Ladder::rung_within(double noise) const {
  return std::ranges::find_if(rungs, [&](const Rung& rung) { return rung.noise <= noise; }) -
         rungs.begin();
}

Allocation Allocation::within_error(std::span<const Ladder> ladders, double power) {
  return search(ladders, kPriceBits, -kPriceBits,
                [&](const Allocation& allocation) { return allocation.power <= power; });
}

Allocation Allocation::within_size(std::span<const Ladder> ladders, double bytes) {
  return search(ladders, -kPriceBits, kPriceBits,
                [&](const Allocation& allocation) { return allocation.bytes <= bytes; });
}

}  // namespace linnet::packing
