#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "audio/audio_writer.h"
#include "audio/plot.h"
#include "audio/sound_stream.h"
#include "base/output_file.h"
#include "options.h"
#include "output_set.h"
#include "timestamp_writer.h"

namespace linnet::cli {

// The options of a command that makes sound.
struct SoundFlags {
  std::optional<std::string> file;
  bool raw = false;
  std::optional<std::string> device;
  std::optional<std::string> plot;
  std::optional<std::string> timestamps;
  bool states_length = false;  // a WAV for a pipe is held back until its header can be true

  void declare(Options& options);
  void declare_destination(Options& options);  // all but --plot and --timestamps
};

bool is_standard_output(const std::string& path);

// Sends mono sound where the flags say: to a file, to standard output, or else to a sound device.
class SoundOutput {
 public:
  // Make it before the work, so that a bad path fails early.
  SoundOutput(SoundFlags flags, bool prints_json);

  // For --plot, in place of the waveform and the spectrogram. Call it before open().
  void draw_with(std::unique_ptr<Plot> plot) { plot_ = std::move(plot); }

  void open(int sample_rate);
  void write(std::span<const float> samples);
  void add(const Timing& timing) { timestamps_->add(timing); }  // if timing_kinds() has its kind
  void finish();                                                // waits until all has been played
  void commit();                                                // the files appear together

  // Warns, once, if the file will not hold all of the sound, of which it has this share.
  void check_room(double share);

  TimingKinds timing_kinds() const { return timestamps_ ? timestamps_->kinds() : TimingKinds(); }
  const std::optional<std::string>& file() const { return flags_.file; }
  int64_t samples() const { return samples_; }

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  ByteSink hold_back();
  void send_held();

  SoundFlags flags_;
  OutputSet files_;
  OutputFile* file_ = nullptr;
  OutputFile* plot_file_ = nullptr;
  OutputFile* timestamp_file_ = nullptr;
  std::unique_ptr<std::FILE, CloseFile> held_;  // a temporary file
  std::unique_ptr<OutputFile> held_writer_;
  std::unique_ptr<TimestampWriter> timestamps_;
  std::unique_ptr<AudioWriter> writer_;
  std::unique_ptr<Player> player_;
  std::unique_ptr<Plot> plot_;
  int64_t samples_ = 0;
  bool has_limit_ = false;  // a WAV whose header states its length
  bool has_warned_ = false;
};

}  // namespace linnet::cli
