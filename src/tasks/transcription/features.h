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

  // Fills `window`, [bands, window frames], with these frames and then zeros.
  void copy_window(Range frames, std::span<float> window) const;

  // How many of these frames could be speech: some part of the spectrum swells there for as long
  // as a syllable. None do in silence, hiss, hum or clicks, in all of which Whisper hears words.
  int64_t lively_frames(Range range) const;
  bool is_steady(Range range) const { return lively_frames(range) == 0; }

 private:
  std::vector<float> levels(Range range, Range bands) const;

  int64_t bands_;
  int64_t frames_;
  int64_t stored_frames_;
  std::vector<float> values_;  // [bands, stored frames]
};

}  // namespace linnet
