#include "speech_progress.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <string>
#include <utility>

#include "base/log.h"
#include "hub/progress.h"

namespace linnet::cli {
namespace {

constexpr double kMomentSeconds = 2;
constexpr double kSecondsBetweenBars = 0.2;
constexpr double kSecondsBetweenLines = 10;

std::string clock_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void print_progress(const std::string& line) { std::fprintf(stderr, "linnet: %s\n", line.c_str()); }

}  // namespace

SpeechProgress::SpeechProgress(bool is_forced)
    : is_forced_(is_forced),
      is_bar_(can_draw_bar()),
      next_showing_(is_forced ? 0 : kMomentSeconds) {}

SpeechProgress::~SpeechProgress() { remove_bar(); }

void SpeechProgress::update(std::optional<double> share, double audio_seconds) {
  const double now = elapsed();
  if (!(is_bar_ || is_forced_) || now < next_showing_ || share == 0) return;
  next_showing_ = now + (is_bar_ ? kSecondsBetweenBars : kSecondsBetweenLines);
  std::string label = clock_text(audio_seconds) + " of audio";
  if (share) {
    label = fmt::format("{:.0f}%, {}, {} remaining", std::floor(100 * *share), label,
                        clock_text(now * (1 - *share) / *share));
  }
  if (!is_bar_) return print_progress(label);
  if (!std::exchange(is_drawn_, true)) {
    // A warning takes the bar's line, and the next bar is drawn below it.
    set_log_sink([](LogLevel level, const std::string& message) {
      erase_bar();
      log_message(level, message);
    });
  }
  constexpr int kLabelWidth = 42;  // so that the bar stays in one place
  draw_bar(fmt::format("{:{}}", label, kLabelWidth), share);
}

void SpeechProgress::finish(double audio_seconds) {
  if (!is_forced_ && !is_drawn_) return;
  remove_bar();
  print_progress(
      fmt::format("100%, {} of audio in {}", clock_text(audio_seconds), clock_text(elapsed())));
}

double SpeechProgress::elapsed() const {
  return std::chrono::duration<double>(Clock::now() - started_).count();
}

void SpeechProgress::remove_bar() {
  if (!std::exchange(is_drawn_, false)) return;
  set_log_sink({});
  erase_bar();
}

}  // namespace linnet::cli
