#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "audio/fft.h"
#include "audio/limiter.h"
#include "audio/voice_frame.h"

namespace linnet {

// Makes sound of frames, at any pitch: harmonics under each one's envelope, and noise. A frame that
// is given no pitch keeps its own samples, so bursts and hisses stay as crisp as they were.
class VoiceRenderer {
 public:
  struct Options {
    double formant = 0;  // semitones by which the envelopes move
    float ceiling = 1;   // for the samples
  };

  struct Manner {
    double pitch = 0;  // Hz, or 0
    double gain = 1;
    double breath = 1;  // multiplies the share of noise
  };

  VoiceRenderer(int sample_rate, const Options& options);

  // These append to `output`, which lags by about 50 ms, and ends at the last frame.
  void add(const VoiceFrame& frame, const Manner& manner, std::vector<float>& output);
  void finish(std::vector<float>& output);

 private:
  struct Harmonics {
    double pitch = 0;
    std::vector<float> real, imaginary;  // of the first, the second and so on
  };

  void follow_phase(const VoiceFrame& frame);
  Harmonics harmonics_of(const VoiceFrame& frame, const Manner& manner);
  void add_harmonics(Harmonics next);
  void queue_grain(const VoiceFrame& frame, const Manner& manner);
  void add_grains();
  float* mix_at(int64_t position, size_t count);
  void give_until(int64_t position, std::vector<float>& output);

  int sample_rate_;
  int hop_;
  double formant_ratio_;
  int64_t frames_ = 0;

  Harmonics last_;
  double turns_ = 0;  // of the first harmonic, at the last frame
  std::vector<float> phase_;
  std::vector<double> sums_;

  size_t size_;  // of a filtered grain
  RealFft fft_;
  RealFft::Batch batch_;
  size_t grains_ = 0;           // in the batch
  std::vector<float> filters_;  // laid out as its bins
  std::vector<float> window_;
  std::vector<float> white_;  // noise, from the last frame to the next
  std::minstd_rand random_;

  int64_t mix_begin_;
  std::vector<float> mix_;
  Limiter limiter_;
};

}  // namespace linnet
