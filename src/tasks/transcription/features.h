#pragma once

#include <span>
#include <vector>

#include "base/range.h"

namespace linnet {

struct TranscriptionModel;

// A recording's log-mel spectrogram, scaled as Whisper's encoder wants it.
class Features {
 public:
  Features(const TranscriptionModel& model, std::span<const float> samples);

  // Those of the recording, without the silence that fills a short one up to a window.
  int64_t frames() const { return frames_; }

  // Fills `window`, [bands, window frames], from this frame on.
  void copy_window(int64_t first, std::span<float> window) const;

  // True if no part of the spectrum swells there for as long as a syllable. So it is for silence,
  // hiss, hum and clicks, in all of which Whisper would hear words.
  bool is_steady(Range range) const;

 private:
  std::vector<float> levels(Range range, Range bands) const;

  int64_t bands_;
  int64_t frames_;
  int64_t stored_frames_;
  std::vector<float> values_;  // [bands, stored frames]
};

}  // namespace linnet
