#pragma once

#include <chrono>
#include <optional>

namespace linnet::cli {

// Shows on stderr how far a long text has been spoken: a bar on a terminal, and elsewhere a line
// now and then.
class SpeechProgress {
 public:
  // Unless `is_forced`, it shows only on a terminal, and once the work has lasted a moment.
  explicit SpeechProgress(bool is_forced);
  ~SpeechProgress();
  SpeechProgress(const SpeechProgress&) = delete;
  SpeechProgress& operator=(const SpeechProgress&) = delete;

  // `share` is of the text, whose length may be unknown.
  void update(std::optional<double> share, double audio_seconds);
  void finish(double audio_seconds);

 private:
  using Clock = std::chrono::steady_clock;

  double elapsed() const;
  void remove_bar();

  bool is_forced_;
  bool is_bar_;
  bool is_drawn_ = false;
  double next_showing_;  // in seconds since the start
  Clock::time_point started_ = Clock::now();
};

}  // namespace linnet::cli
