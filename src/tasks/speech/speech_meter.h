#pragma once

#include <cstdint>
#include <mutex>

namespace linnet {

struct SpeechStatistics {
  int64_t texts = 0;
  double first_audio_seconds = 0;  // of the latest text, from when there was enough of it to speak
  double audio_seconds = 0;
  double compute_seconds = 0;  // in the model or waiting for a turn, by the clock
  int64_t underruns = 0;       // times that a listener would have been left waiting
};

// Adds up statistics from any thread, and passes them on to the meter of what it is part of.
class SpeechMeter {
 public:
  explicit SpeechMeter(SpeechMeter* whole = nullptr) : whole_(whole) {}

  void add(const SpeechStatistics& more) {
    if (whole_ != nullptr) whole_->add(more);
    const std::lock_guard lock(mutex_);
    total_.texts += more.texts;
    if (more.texts > 0) total_.first_audio_seconds = more.first_audio_seconds;
    total_.audio_seconds += more.audio_seconds;
    total_.compute_seconds += more.compute_seconds;
    total_.underruns += more.underruns;
  }

  SpeechStatistics total() const {
    const std::lock_guard lock(mutex_);
    return total_;
  }

  void reset() {
    const std::lock_guard lock(mutex_);
    total_ = {};
  }

 private:
  SpeechMeter* whole_;
  mutable std::mutex mutex_;
  SpeechStatistics total_;
};

}  // namespace linnet
