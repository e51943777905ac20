#include "sound_output.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "command.h"

namespace linnet::cli {
namespace {

// Enough to hold a chunk while the next is computed.
constexpr double kPlayerSeconds = 6;

// Of 2 bytes each. A WAV's header counts them, and 36 bytes of its own, in 32 bits.
constexpr int64_t kMaxWavSamples = (int64_t{1} << 31) - 19;

std::string path_of(const SoundFlags& flags, bool prints_json) {
  if (flags.file && !is_standard_output(*flags.file)) return *flags.file;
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

// Each is an option's name and its value.
void check_distinct(const std::vector<std::pair<const char*, std::optional<std::string>>>& paths) {
  for (size_t index = 0; index < paths.size(); ++index) {
    const auto& [name, path] = paths[index];
    for (const auto& [earlier_name, earlier] : std::span(paths).first(index)) {
      if (!path || !earlier || !is_same_file(*path, *earlier)) continue;
      throw UsageError(fmt::format("{} and {} name the same file", name, earlier_name));
    }
  }
}

}  // namespace

void SoundFlags::declare_destination(Options& options) {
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
}

void SoundFlags::declare(Options& options) {
  declare_destination(options);
  options.add("--plot", plot, "Also draw the waveform and the spectrogram").value_name("FILE.png");
  options.add("--timestamps", timestamps, "Also write when each word is said: .json, .srt or .vtt")
      .value_name("FILE");
}

bool is_standard_output(const std::string& path) { return path == "-" || path == "/dev/stdout"; }

SoundOutput::SoundOutput(SoundFlags flags, bool prints_json) : flags_(std::move(flags)) {
  check_distinct(
      {{"--output", flags_.file}, {"--plot", flags_.plot}, {"--timestamps", flags_.timestamps}});
  const bool sound_has_stdout = flags_.raw || (flags_.file && is_standard_output(*flags_.file));
  const bool times_have_stdout = flags_.timestamps && is_standard_output(*flags_.timestamps);
  if (times_have_stdout && (sound_has_stdout || prints_json)) {
    throw UsageError("the timestamps cannot share standard output; give --timestamps a file");
  }
  if (flags_.file || flags_.raw) file_ = &files_.open(path_of(flags_, prints_json));
  if (flags_.plot) plot_file_ = &files_.open(*flags_.plot);
  if (flags_.timestamps) {
    timestamp_file_ = &files_.open(times_have_stdout ? "/dev/stdout" : *flags_.timestamps);
  }
}

void SoundOutput::open(int sample_rate) {
  if (plot_file_ != nullptr && !plot_) plot_ = std::make_unique<AudioPlot>(sample_rate);
  if (timestamp_file_ != nullptr) {
    timestamps_ = TimestampWriter::open(*flags_.timestamps, *timestamp_file_, sample_rate);
  }
  if (file_ != nullptr) {
    const AudioFormat format = flags_.file ? audio_format_of(*flags_.file) : AudioFormat::kRaw;
    const bool is_wav = format == AudioFormat::kWav;
    const bool holds_back = is_wav && flags_.states_length && !file_->seekable();
    has_limit_ = is_wav && file_->seekable();
    writer_ = std::make_unique<AudioWriter>(holds_back ? hold_back() : ByteSink::of(*file_),
                                            AudioEncoding{format, sample_rate});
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
  if (samples.empty()) return;
  if (has_limit_ && samples_ + std::ssize(samples) > kMaxWavSamples) {
    fail(ErrorCode::kIo,
         "cannot write {}: the audio passes the 4 GiB that a WAV file can hold; end the name in "
         ".flac, .opus or .mp3, which have no limit",
         *flags_.file);
  }
  if (writer_) writer_->write(samples);
  if (player_) player_->write(samples);
  if (plot_) plot_->add(samples);
  samples_ += std::ssize(samples);
}

void SoundOutput::finish() {
  if (writer_) writer_->finish();
  if (held_) send_held();
  if (plot_) plot_file_->write(plot_->png());
  if (timestamps_) timestamps_->finish();
  if (player_) player_->drain();
}

void SoundOutput::commit() {
  files_.commit();
  files_.keep();
}

void SoundOutput::check_room(double share) {
  constexpr int64_t kEnoughToJudge = 2'000'000;  // samples
  if (!has_limit_ || has_warned_ || samples_ < kEnoughToJudge) return;
  if (static_cast<double>(samples_) <= static_cast<double>(kMaxWavSamples) * share) return;
  has_warned_ = true;
  warn(
      "at this rate the audio will pass the 4 GiB that a WAV file can hold, and be lost; stop "
      "now, and write .flac, .opus or .mp3");
}

ByteSink SoundOutput::hold_back() {
  held_.reset(std::tmpfile());
  if (!held_) fail(ErrorCode::kIo, "cannot make a temporary file: {}", system_message(errno));
  held_writer_ = std::make_unique<OutputFile>(fmt::format("/dev/fd/{}", fileno(held_.get())));
  return ByteSink::of(*held_writer_);
}

void SoundOutput::send_held() {
  std::vector<std::byte> block(size_t{1} << 16);
  for (off_t offset = 0;;) {
    const ssize_t count = pread(fileno(held_.get()), block.data(), block.size(), offset);
    if (count < 0) fail(ErrorCode::kIo, "cannot read a temporary file: {}", system_message(errno));
    if (count == 0) return;
    file_->write(std::span(block).first(count));
    offset += count;
  }
}

}  // namespace linnet::cli
