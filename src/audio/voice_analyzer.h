#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "audio/frame_meter.h"
#include "audio/pitch_tracker.h"

namespace linnet {

class ThreadPool;

// Takes speech apart into frames, which VoiceRenderer puts together again. Neither the threads nor
// how the samples are divided among calls change anything.
class VoiceAnalyzer {
 public:
  VoiceAnalyzer(int sample_rate, ThreadPool& pool);
  VoiceAnalyzer(const VoiceAnalyzer&) = delete;
  VoiceAnalyzer& operator=(const VoiceAnalyzer&) = delete;

  // These append the frames that are ready. Samples that are not finite count as silence.
  void add(std::span<const float> samples, std::vector<VoiceFrame>& frames);
  void finish(std::vector<VoiceFrame>& frames);

 private:
  void analyze(size_t count, std::vector<VoiceFrame>& frames);

  ThreadPool& pool_;
  int hop_;
  size_t size_;
  RealFft fft_;
  std::vector<FrameMeter> meters_;  // by thread
  PitchTracker tracker_;
  SampleWindow input_;
  std::vector<float> pitches_;  // of the frames that are yet to be made
  int64_t frame_ = 0;           // the first of them
};

}  // namespace linnet
