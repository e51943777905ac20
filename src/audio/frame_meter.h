#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "audio/fft.h"
#include "audio/sample_window.h"
#include "audio/voice_frame.h"

namespace linnet {

// Measures frames whose pitch is known. It holds one thread's memory, and allocates no more.
class FrameMeter {
 public:
  static constexpr size_t kBatch = RealFft::kBatch;

  static size_t transform_size(int sample_rate);

  // `fft` has that size, and must outlive this.
  FrameMeter(const RealFft& fft, int sample_rate);

  // Up to kBatch frames in a row, from the one numbered `first`. They come with their pitches, and
  // with room for the rest.
  void measure(const SampleWindow& input, int64_t first, std::span<VoiceFrame> frames);

 private:
  double period_of(const VoiceFrame& frame) const;
  void load(size_t lane, const SampleWindow& input, int64_t center, double length);
  void measure_noise(const SampleWindow& input, int64_t first, std::span<VoiceFrame> frames);
  void compare_lanes(size_t lane, VoiceFrame& frame) const;
  void measure_envelopes(const SampleWindow& input, int64_t first, std::span<VoiceFrame> frames);
  double smooth_to_logarithm(size_t lane, double period);
  void lifter(size_t lane, double period);

  const RealFft& fft_;
  int sample_rate_;
  int hop_;
  size_t size_;
  RealFft::Batch batch_;
  std::vector<float> samples_;
  std::vector<double> sums_;
};

}  // namespace linnet
