#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "audio/frame_player.h"
#include "audio/limiter.h"

namespace linnet {

class ThreadPool;

// Makes sound of frames, at any pitch. A frame that is given none keeps its own samples, so bursts
// and hisses stay as crisp as they were. Neither the threads nor when it renders change anything.
class VoiceRenderer {
 public:
  struct Options {
    double formant = 0;  // semitones by which the envelopes move
    float ceiling = 1;   // for the samples
  };

  VoiceRenderer(int sample_rate, const Options& options, ThreadPool& pool);
  VoiceRenderer(const VoiceRenderer&) = delete;
  VoiceRenderer& operator=(const VoiceRenderer&) = delete;

  // With a gain of 0, the frame may be empty.
  void add(VoiceFrame frame, const VoiceManner& manner);
  size_t waiting() const { return parts_.size() - 1; }

  // These append to `output`, which lags by about 50 ms, and ends at the last frame.
  void render(std::vector<float>& output);
  void finish(std::vector<float>& output);

 private:
  void play(size_t count);
  void give_until(int64_t position, std::vector<float>& output);

  ThreadPool& pool_;
  int hop_;
  size_t size_;
  RealFft fft_;
  std::vector<FramePlayer> players_;  // by thread
  std::vector<FramePart> parts_;      // the last that was played, and those that wait
  int64_t played_ = 0;
  std::vector<float> white_;  // noise, around the latest frame
  std::minstd_rand random_;

  int64_t mix_begin_;
  std::vector<float> mix_;
  Limiter limiter_;
};

}  // namespace linnet
