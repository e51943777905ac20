#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audio/fft.h"
#include "audio/pitch_tracker.h"
#include "audio/sample_window.h"
#include "audio/voice_frame.h"

namespace linnet {

// Takes speech apart into frames, which VoiceRenderer puts together again. How the samples are
// divided among calls changes nothing.
class VoiceAnalyzer {
 public:
  static constexpr double kLowestPitch = 60;
  static constexpr double kHighestPitch = 600;
  static constexpr double kUnvoicedPitch = 200;  // that sets the window where there is none

  explicit VoiceAnalyzer(int sample_rate);

  // These append the frames that are ready. Samples that are not finite count as silence.
  void add(std::span<const float> samples, std::vector<VoiceFrame>& frames);
  void finish(std::vector<VoiceFrame>& frames);

 private:
  void analyze(size_t count, std::vector<VoiceFrame>& frames);
  double period_of(const VoiceFrame& frame) const;
  void load(size_t lane, int64_t center, double length);
  void measure_noise(std::span<VoiceFrame> frames);
  void measure_envelopes(std::span<VoiceFrame> frames);
  void smooth_spectrum(size_t lane, double period, std::span<double> spectrum);
  void lifter(size_t lane, double period);

  int sample_rate_;
  int hop_;
  size_t size_;  // of the transforms
  RealFft fft_;
  RealFft::Batch batch_;
  PitchTracker tracker_;
  SampleWindow input_;
  std::vector<float> pitches_;  // of the frames that are yet to be made
  int64_t frame_ = 0;           // the first of them
  std::vector<double> sums_;
};

}  // namespace linnet
