#include "base/subtitles.h"

#include <fmt/core.h>

#include <algorithm>

namespace linnet {
namespace {

std::string escaped_for_vtt(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return escaped;
}

// SRT has no escapes. An invisible character keeps players from seeing a tag, a style or a time.
std::string escaped_for_srt(std::string_view text) {
  constexpr std::string_view kWordJoiner = "\u2060";
  std::string escaped;
  for (const char c : text) {
    if (c == '>' && escaped.ends_with("--")) escaped += kWordJoiner;
    escaped += c;
    if (c == '<' || c == '{' || c == '\\') escaped += kWordJoiner;
  }
  return escaped;
}

}  // namespace

std::string Subtitles::cue(int64_t start_ms, int64_t end_ms, std::string_view lines) {
  // Players drop a cue that takes no time.
  start_ms = std::max(start_ms, end_ms_);
  end_ms_ = std::max(end_ms, start_ms + 1);
  return fmt::format("{}{} --> {}\n{}\n\n", is_vtt_ ? "" : fmt::format("{}\n", ++cues_),
                     time_of(start_ms), time_of(end_ms_),
                     is_vtt_ ? escaped_for_vtt(lines) : escaped_for_srt(lines));
}

std::string Subtitles::time_of(int64_t ms) const {
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                     is_vtt_ ? '.' : ',', ms % 1000);
}

}  // namespace linnet
