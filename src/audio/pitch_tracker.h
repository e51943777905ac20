#pragma once

#include <span>
#include <vector>

namespace linnet {

// Seconds between the frames of a pitch track, of which the first is at the first sample.
double pitch_frame_seconds(int sample_rate);

// In Hz for each frame, or 0 where the sound has no pitch from `lowest` to `highest`.
std::vector<float> track_pitch(std::span<const float> samples, int sample_rate, double lowest,
                               double highest);

}  // namespace linnet
