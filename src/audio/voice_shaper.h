#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audio/voice_analyzer.h"
#include "audio/voice_renderer.h"
#include "audio/voice_shape.h"

namespace linnet {

// Gives one utterance another pitch and timbre, sample for sample as long. How the samples are
// divided among calls changes nothing.
class VoiceShaper {
 public:
  // No sample will be above `ceiling`.
  VoiceShaper(int sample_rate, const VoiceShape& shape, float ceiling, ThreadPool& pool);

  // These append to `output`, which lags by about 0.15 s. But a shape that refers to the
  // utterance's median gives nothing until the end.
  void add(std::span<const float> samples, std::vector<float>& output);
  void finish(std::vector<float>& output);

 private:
  bool needs_all() const;
  void measure();
  double shaped(double pitch) const;
  void pass_frames_on();

  VoiceShape shape_;
  VoiceAnalyzer analyzer_;
  VoiceRenderer renderer_;
  std::vector<VoiceFrame> frames_;
  double median_ = 1;   // Hz
  double stretch_ = 1;  // of the intervals about it
  int64_t owed_ = 0;    // samples
};

}  // namespace linnet
