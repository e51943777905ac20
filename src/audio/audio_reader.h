// Reads WAV, FLAC, Ogg (Opus or Vorbis), MP3 and AIFF, which are told apart by their contents.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace linnet {

struct Sound {
  int sample_rate = 0;
  int channels = 0;
  std::vector<float> samples;  // interleaved
};

// Both conversions are made while decoding, so only the result is ever held.
struct ReadOptions {
  int sample_rate = 0;           // 0 keeps the file's
  bool mono = false;             // averages the channels
  bool allow_truncated = false;  // gives what a cut-off file holds, in place of an error
  // Hears how many seconds have been decoded so far, and may throw to end the reading.
  std::function<void(double)> on_progress;
};

// The file may be a pipe, which is read to its end.
Sound read_audio(const std::filesystem::path& path, const ReadOptions& options = {});

// Errors call the bytes `name`.
Sound decode_audio(std::span<const std::byte> bytes, std::string_view name,
                   const ReadOptions& options = {});

}  // namespace linnet
