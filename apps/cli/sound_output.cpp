#include "sound_output.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/log.h"
#include "command.h"

namespace linnet::cli {
namespace {

// Enough to hold a chunk while the next is computed.
constexpr double kPlayerSeconds = 6;

std::string path_of(const SoundFlags& flags, bool prints_json) {
  if (flags.file && *flags.file != "-" && *flags.file != "/dev/stdout") return *flags.file;
  if (prints_json) {
    throw UsageError("--json and the audio cannot share standard output; give -o FILE");
  }
  if (isatty(STDOUT_FILENO) != 0) {
    throw UsageError("standard output is a terminal; pipe the audio to a player, or give -o FILE");
  }
  return "/dev/stdout";
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return !resolved(a).empty() && resolved(a) == resolved(b);
}

}  // namespace

void SoundFlags::declare(Options& options) {
  const Option output =
      options
          .add("-o,--output", file,
               "Write a .wav, .flac, .opus or .mp3 file, or - for standard output (default: play)")
          .value_name("FILE");
  const Option stream =
      options.flag("--raw", raw, "Stream 16-bit samples to standard output").excludes(output);
  options.add("--sound-device", device, "Play on a device from `linnet devices --sound`")
      .value_name("ID")
      .excludes(output)
      .excludes(stream);
  options.add("--plot", plot, "Also draw the waveform and the spectrogram").value_name("FILE.png");
}

SoundOutput::SoundOutput(const SoundFlags& flags, bool prints_json) : flags_(flags) {
  if (flags.file || flags.raw) file_ = std::make_unique<OutputFile>(path_of(flags, prints_json));
  if (flags.plot && flags.file && is_same_file(*flags.plot, *flags.file)) {
    throw UsageError("--plot and --output name the same file");
  }
  if (flags.plot) plot_file_ = std::make_unique<OutputFile>(*flags.plot);
}

void SoundOutput::open(int sample_rate) {
  if (plot_file_) plot_ = std::make_unique<AudioPlot>(sample_rate);
  if (file_) {
    const AudioFormat format = flags_.file ? audio_format_of(*flags_.file) : AudioFormat::kRaw;
    writer_ = std::make_unique<AudioWriter>(*file_, format, sample_rate);
    return;
  }
  try {
    player_ = std::make_unique<Player>(SoundOptions{.sample_rate = sample_rate,
                                                    .device = flags_.device.value_or(""),
                                                    .buffer = kPlayerSeconds});
  } catch (const Error& error) {
    if (!plot_ || flags_.device) {
      fail(error.code(), "{}; to save the sound, give -o FILE.wav or --raw", error.what());
    }
    warn(fmt::format("{}, so the sound is only drawn", error.what()));
  }
}

void SoundOutput::write(std::span<const float> samples) {
  if (writer_) writer_->write(samples);
  if (player_) player_->write(samples);
  if (plot_) plot_->add(samples);
  samples_ += std::ssize(samples);
}

void SoundOutput::finish() {
  if (writer_) writer_->finish();
  if (plot_) plot_file_->write(plot_->png());
  if (player_) player_->drain();
}

void SoundOutput::commit() {
  if (file_) file_->commit();
  if (plot_file_) plot_file_->commit();
}

}  // namespace linnet::cli
