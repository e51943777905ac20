#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "audio/fft.h"
#include "audio/voice_frame.h"

namespace linnet {

// How a frame is to sound.
struct VoiceManner {
  double pitch = 0;  // Hz, from 20; or 0 for the frame's own samples
  double gain = 1;
  double breath = 1;  // multiplies the share of noise
};

// All that a frame's sound depends on, with the frame before it.
struct FramePart {
  VoiceFrame frame;  // with white noise for its samples, if it has a pitch
  VoiceManner manner;
  double turns = 0;  // of the first harmonic

  bool has_harmonics() const { return manner.pitch > 0 && manner.gain > 0; }
};

// Makes the sound of frames: harmonics under each one's envelope, and a grain of noise. It holds
// one thread's memory, and allocates no more.
class FramePlayer {
 public:
  static constexpr size_t kBatch = RealFft::kBatch;
  static constexpr double kLowestPitch = 20;

  static size_t transform_size(int sample_rate);

  // `fft` has that size, and must outlive this. The envelopes move by `formant` semitones.
  FramePlayer(const RealFft& fft, int sample_rate, double formant);

  // Up to kBatch frames in a row, after the first of `parts`. `mix` reaches half of the transform
  // to each side of them, and is added to.
  void play(std::span<const FramePart> parts, std::span<float> mix);

  // How far the first harmonic turns in so many samples from one frame towards the next.
  double turns_after(const VoiceManner& from, const VoiceManner& to, double samples) const;

 private:
  struct Harmonics {
    size_t count = 0;
    std::vector<float> real, imaginary;  // of the first, the second and so on; then zeros
  };

  float noise_at(const VoiceFrame& frame, double hertz) const;
  void find_harmonics(const FramePart& part, Harmonics& harmonics);
  void add_harmonics(const FramePart& from, const FramePart& to, float* mix) const;
  void load_grain(size_t lane, const FramePart& part);
  void add_grains(std::span<const FramePart> parts, std::span<float> mix);

  const RealFft& fft_;
  int sample_rate_;
  int hop_;
  size_t size_;
  double formant_ratio_;
  RealFft::Batch batch_;
  std::vector<float> filters_;  // laid out as its bins
  std::vector<float> window_;
  std::vector<double> sums_;
  Harmonics last_, next_;
};

}  // namespace linnet
