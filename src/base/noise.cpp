#include "base/noise.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace linnet {

NoiseKey NoiseKey::of(uint64_t seed, uint64_t stream) {
  const auto words =
      threefry({static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}, stream);
  return {words[0], words[1]};
}

std::array<uint32_t, 2> threefry(NoiseKey key, uint64_t position) {
  const std::array<uint32_t, 3> keys = {key.low, key.high, key.low ^ key.high ^ kThreefryParity};
  uint32_t a = static_cast<uint32_t>(position) + keys[0];
  uint32_t b = static_cast<uint32_t>(position >> 32) + keys[1];
  for (int round = 0; round < kThreefryRounds; ++round) {
    a += b;
    b = std::rotl(b, kThreefryRotations[round % 8]) ^ a;
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      a += keys[injection % 3];
      b += keys[(injection + 1) % 3] + injection;
    }
  }
  return {a, b};
}

double normal_noise(NoiseKey key, uint64_t position) {
  const auto words = threefry(key, position);
  const double radius = std::sqrt(-2 * std::log(((words[0] >> 8) + 1) * 0x1p-24));
  return radius * std::cos(2 * std::numbers::pi * (words[1] >> 8) * 0x1p-24);
}

}  // namespace linnet
