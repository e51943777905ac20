#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace linnet {

// A moment of a voice, with its pitch and its timbre apart. Frames are those of a pitch track.
struct VoiceFrame {
  static constexpr size_t kBands = 5;
  // Where each band starts, in Hz. The last has no end.
  static constexpr std::array<double, kBands> kBandStarts = {0, 1000, 2000, 3500, 5500};

  float pitch = 0;  // Hz, or 0
  // The spectral envelope, at even steps from 0 to half the rate. White noise has its variance at
  // each of them.
  std::vector<float> power;
  std::vector<float> phase;              // the minimum one for that envelope, unwrapped
  std::array<float, kBands> noise = {};  // the share of the power that is not periodic
  std::vector<float> samples;            // from the frame before to the frame after
};

}  // namespace linnet
