#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace linnet {

// The text of an SRT or WebVTT file, a cue at a time.
class Subtitles {
 public:
  enum class Format : uint8_t { kSrt, kVtt };

  explicit Subtitles(Format format) : is_vtt_(format == Format::kVtt) {}

  std::string_view header() const { return is_vtt_ ? "WEBVTT\n\n" : ""; }

  // `lines` is plain text with no empty line. The cue starts no sooner than the last one ended.
  std::string cue(int64_t start_ms, int64_t end_ms, std::string_view lines);

 private:
  std::string time_of(int64_t ms) const;

  bool is_vtt_;
  int64_t cues_ = 0;
  int64_t end_ms_ = 0;
};

}  // namespace linnet
