// Random numbers as a pure function of seed, stream and position, so that every backend, thread
// count and chunking draws the same ones.
#pragma once

#include <array>
#include <cstdint>

namespace linnet {

// Selects one endless sequence.
struct NoiseKey {
  uint32_t low = 0;
  uint32_t high = 0;

  static NoiseKey of(uint64_t seed, uint64_t stream);
};

// The constants of Threefry-2x32 with 20 rounds (Salmon and others, 2011).
inline constexpr std::array<int, 8> kThreefryRotations = {13, 15, 26, 6, 17, 29, 16, 24};
inline constexpr uint32_t kThreefryParity = 0x1BD11BDA;
inline constexpr int kThreefryRounds = 20;

std::array<uint32_t, 2> threefry(NoiseKey key, uint64_t position);

// A standard normal sample: Box-Muller on the top 24 bits of threefry's two words.
double normal_noise(NoiseKey key, uint64_t position);

}  // namespace linnet
