#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

namespace linnet {

// A moment of a voice, with its pitch and its timbre apart. Frames are those of a pitch track.
struct VoiceFrame {
  static constexpr size_t kBands = 5;
  // Where each band starts, in Hz. The last has no end.
  static constexpr std::array<double, kBands> kBandStarts = {0, 1000, 2000, 3500, 5500};
  static constexpr double kUsualPitch = 200;  // by which a frame with none is measured

  float pitch = 0;  // Hz, or 0
  // The spectral envelope, at even steps from 0 to half the rate. White noise has its variance at
  // each of them.
  std::vector<float> power;
  std::vector<float> phase;              // the minimum one for that envelope, unwrapped
  std::array<float, kBands> noise = {};  // the share of the power that is not periodic
  std::vector<float> samples;            // from the frame before to the frame after

  // The mean square of the sound from `low` to `high` Hz.
  double power_between(double low, double high, int sample_rate) const {
    const auto steps = static_cast<double>(power.size() - 1);
    const auto bin = [&](double hertz) {
      return power.begin() + std::lround(std::min(2 * hertz / sample_rate, 1.0) * steps);
    };
    return std::accumulate(bin(low), bin(high), 0.0) / steps;
  }

  // Its root, without any rumble. Never 0.
  double level(int sample_rate) const {
    return std::sqrt(power_between(150, sample_rate, sample_rate) + 1e-10);
  }
};

}  // namespace linnet
