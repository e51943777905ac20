#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "audio/pitch_tracker.h"
#include "audio/plot.h"

namespace linnet {

// Draws the pitch of a sound over the notes that it should have, as a piano roll in several rows.
// It keeps only the sound's pitch, and the picture's size is bounded.
class PitchPlot final : public Plot {
 public:
  struct Bar {
    double start = 0;  // seconds
    double end = 0;
    double pitch = 0;  // a MIDI number
    std::string label;
  };

  // There is at least one bar, and they are in order. Their time 0 is `lead_in` seconds into the
  // sound. Reports a missing libpng now.
  PitchPlot(int sample_rate, std::vector<Bar> bars, double lead_in);

  void add(std::span<const float> samples) override;
  std::vector<std::byte> png() const override;

 private:
  int sample_rate_;
  std::vector<Bar> bars_;
  double lead_in_;
  int lowest_;  // these two are the MIDI numbers of the outer lanes
  int highest_;
  PitchTracker tracker_;
  int64_t samples_ = 0;
  std::vector<float> hertz_;  // by frame
};

}  // namespace linnet
