#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "audio/sample_window.h"

namespace linnet {

// Between the frames of a pitch track, of which the first is at the first sample: about 5 ms.
int pitch_frame_samples(int sample_rate);
double pitch_frame_seconds(int sample_rate);

// Finds the periods at which a stream resembles itself, and the smoothest path through them. How
// the samples are divided among calls changes nothing.
class PitchTracker {
 public:
  PitchTracker(int sample_rate, double lowest, double highest);

  // These append each frame's pitch in Hz, or 0 where it has none. The track lags by about 80 ms,
  // and ends with the first frame that is not before the end of the sound.
  void add(std::span<const float> samples, std::vector<float>& pitches);
  void finish(std::vector<float>& pitches);

 private:
  static constexpr size_t kCandidates = 6;

  struct Candidate {
    float pitch = 0;
    double cost = 0;    // of the best path that ends here
    size_t before = 0;  // the last frame's candidate on that path
  };
  using Candidates = std::vector<Candidate>;

  void filter_until(int64_t end);
  int64_t center_of(int64_t frame) const;
  void correlate(int64_t center);
  Candidates candidates_of(int64_t frame);
  void step(std::vector<float>& pitches);
  void decide(size_t count, std::vector<float>& pitches);

  int hop_;
  int factor_;  // by which `low_` is decimated
  double low_rate_;
  int shortest_;  // periods, in samples of `low_`
  int longest_;
  int reach_;  // of a frame to either side, likewise
  std::vector<float> taps_;

  SampleWindow input_;
  SampleWindow low_;
  int64_t frame_ = 0;
  std::vector<double> energies_;  // of the frame's samples before each
  std::vector<double> likeness_;  // by period
  std::deque<Candidates> undecided_;
};

// The same for a whole sound.
std::vector<float> track_pitch(std::span<const float> samples, int sample_rate, double lowest,
                               double highest);

}  // namespace linnet
