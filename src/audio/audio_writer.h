#pragma once

#include <cstdint>
#include <span>

#include "base/output_file.h"

namespace linnet {

enum class AudioFormat : uint8_t { kWav, kRaw };

// Writes mono 16-bit little-endian samples as they come, and nothing until the first do.
class AudioWriter {
 public:
  // `file` must outlive the writer. Committing it is left to the caller.
  AudioWriter(OutputFile& file, AudioFormat format, int sample_rate);

  void write(std::span<const int16_t> samples);

  // Puts the true sizes into a WAV's header. In a pipe they stay 0xFFFFFFFF, which by custom means
  // "until the end".
  void finish();

  int64_t samples() const { return samples_; }

 private:
  void start();

  OutputFile& file_;
  AudioFormat format_;
  int sample_rate_;
  bool started_ = false;
  int64_t samples_ = 0;
};

}  // namespace linnet
