#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "audio/audio_writer.h"
#include "audio/plot.h"
#include "audio/sound_stream.h"
#include "base/output_file.h"
#include "options.h"

namespace linnet::cli {

// The options of a command that makes sound.
struct SoundFlags {
  std::optional<std::string> file;
  bool raw = false;
  std::optional<std::string> device;
  std::optional<std::string> plot;

  void declare(Options& options);
};

// Sends mono sound where the flags say: to a file, to standard output, or else to a sound device.
class SoundOutput {
 public:
  // Make it before the work, so that a bad path fails early.
  SoundOutput(const SoundFlags& flags, bool prints_json);

  void open(int sample_rate);
  void write(std::span<const float> samples);
  void finish();  // waits until all has been played
  void commit();  // the files appear

  int64_t samples() const { return samples_; }

 private:
  const SoundFlags& flags_;
  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<OutputFile> plot_file_;
  std::unique_ptr<AudioWriter> writer_;
  std::unique_ptr<Player> player_;
  std::unique_ptr<AudioPlot> plot_;
  int64_t samples_ = 0;
};

}  // namespace linnet::cli
