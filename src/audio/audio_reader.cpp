#include "audio/audio_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <optional>
#include <string>

#include "audio/codecs.h"
#include "audio/pcm.h"
#include "audio/resampler.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/memory_limit.h"
#include "base/os/file.h"

namespace linnet {
namespace {

[[noreturn]] void refuse(std::string_view cause) { fail(ErrorCode::kInvalidArgument, "{}", cause); }

// Bytes that are not there count as absent, or as zeros.
std::string_view part_of(std::string_view bytes, size_t offset, size_t size = SIZE_MAX) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

uint64_t little_endian(std::string_view bytes, size_t offset, size_t size) {
  uint64_t value = 0;
  int shift = 0;
  for (const char byte : part_of(bytes, offset, size)) {
    value |= uint64_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  return value;
}

uint64_t big_endian(std::string_view bytes, size_t offset, size_t size, int bits_a_byte = 8) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i)
    value = value << bits_a_byte | little_endian(bytes, offset + i, 1);
  return value;
}

// Mixes and resamples what the decoders give.
class Collector : public DecodedAudio {
 public:
  explicit Collector(ReadOptions options) : options_(std::move(options)) {}

  void begin(int sample_rate, int channels) override {
    check_rate_and_channels(sample_rate, channels);
    if (!resampler_) {
      sound_.sample_rate = options_.sample_rate != 0 ? options_.sample_rate : sample_rate;
      sound_.channels = options_.mono ? 1 : channels;
    } else if (channels != sound_.channels && !options_.mono) {
      refuse("its number of channels changes part of the way through; read it as mono");
    } else {
      resampler_->finish(sound_.samples);
    }
    channels_ = channels;
    resampler_.emplace(sample_rate, sound_.sample_rate, sound_.channels);
  }

  void add(std::span<const float> samples) override {
    if (!std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); })) {
      refuse("it has samples that are not finite");
    }
    if (channels_ != sound_.channels) {
      mixed_.assign(samples.size() / channels_, 0);
      const float share = 1 / static_cast<float>(channels_);
      for (size_t i = 0; i < samples.size(); ++i) mixed_[i / channels_] += samples[i] * share;
      samples = mixed_;
    }
    resampler_->process(samples, sound_.samples);
    if (!options_.on_progress) return;
    options_.on_progress(static_cast<double>(sound_.samples.size()) / sound_.channels /
                         sound_.sample_rate);
  }

  Sound finish() {
    if (!resampler_) refuse("it ends before its sound begins; get it again");
    resampler_->finish(sound_.samples);
    return std::move(sound_);
  }

 private:
  ReadOptions options_;
  Sound sound_;
  int channels_ = 0;  // of the part being decoded
  std::optional<Resampler> resampler_;
  std::vector<float> mixed_;
};

struct WavFormat {
  static constexpr uint64_t kInteger = 1;
  static constexpr uint64_t kFloat = 3;
  static constexpr uint64_t kMp3 = 0x55;
  static constexpr uint64_t kExtensible = 0xFFFE;

  explicit WavFormat(std::string_view chunk)
      : kind(little_endian(chunk, little_endian(chunk, 0, 2) == kExtensible ? 24 : 0, 2)),
        channels(static_cast<int>(little_endian(chunk, 2, 2))),
        sample_rate(static_cast<int>(little_endian(chunk, 4, 4))),
        sample_bytes((little_endian(chunk, 14, 2) + 7) / 8) {
    // Some writers put 24 bits into 4 bytes, and say so only in the size of a frame.
    if (channels > 0) sample_bytes = std::max(sample_bytes, little_endian(chunk, 12, 2) / channels);
  }

  bool is_plain() const {
    return (kind == kInteger && sample_bytes >= 1 && sample_bytes <= 4) ||
           (kind == kFloat && (sample_bytes == 4 || sample_bytes == 8));
  }

  float sample(uint64_t bits) const {
    if (kind == kFloat && sample_bytes == 8) return static_cast<float>(std::bit_cast<double>(bits));
    if (kind == kFloat) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (sample_bytes == 1) bits ^= 0x80;  // these alone have no sign
    return static_cast<float>(static_cast<int32_t>(bits << (32 - 8 * sample_bytes))) * 0x1p-31F;
  }

  uint64_t kind;
  int channels;
  int sample_rate;
  uint64_t sample_bytes;
};

void decode_plain(std::string_view data, const WavFormat& format, DecodedAudio& audio) {
  constexpr size_t kBlockFrames = 4096;
  audio.begin(format.sample_rate, format.channels);
  const size_t frame_bytes = format.sample_bytes * format.channels;
  std::vector<float> block;
  while (data.size() >= frame_bytes) {
    block.resize(std::min(data.size() / frame_bytes, kBlockFrames) * format.channels);
    for (float& sample : block) {
      sample = format.sample(little_endian(data, 0, format.sample_bytes));
      data.remove_prefix(format.sample_bytes);
    }
    audio.add(block);
  }
}

// A program that writes to a pipe states a size of 0, or one near 2 or 4 GiB.
bool is_placeholder(uint64_t size, size_t offset, std::string_view file) {
  const uint64_t stated_end = 8 + little_endian(file, 4, 4);
  if (size == 0) return stated_end <= offset || stated_end > file.size();
  constexpr uint64_t kNear = 1 << 16;
  const bool round = (size + kNear) % (uint64_t{1} << 31) <= 2 * kNear && size > kNear;
  return round && stated_end != file.size();
}

bool decode_wav(std::string_view file, DecodedAudio& audio) {
  constexpr size_t kFormatBytes = 16;
  std::optional<WavFormat> format;
  std::optional<uint64_t> long_size;  // RF64's
  for (uint64_t offset = 12; offset + 8 <= file.size();) {
    const std::string_view name = file.substr(offset, 4);
    uint64_t size = little_endian(file, offset + 4, 4);
    offset += 8;
    const std::string_view chunk = file.substr(offset, size);
    if (name == "fmt " && chunk.size() >= kFormatBytes) format.emplace(chunk);
    if (name == "ds64") long_size = little_endian(chunk, 8, 8);
    if (name != "data") {
      offset += size + size % 2;
      continue;
    }
    if (!format) refuse("it is a damaged WAV file, which does not state its format");
    size = long_size.value_or(size);
    if (is_placeholder(size, offset, file)) size = file.size() - offset;
    const std::string_view data = file.substr(offset, size);
    if (format->is_plain()) {
      decode_plain(data, *format, audio);
    } else if (format->kind == WavFormat::kMp3) {
      decode_mp3(data, audio);
    } else {
      decode_with_sndfile(file, audio);  // which pads the last block of a compressed kind
    }
    return data.size() == size;
  }
  return false;
}

// An Ogg file may be several, end to end, of which libsndfile would read only the first.
bool decode_ogg(std::string_view file, DecodedAudio& audio) {
  constexpr size_t kPageHeader = 27;
  constexpr uint64_t kFirstPage = 2;
  constexpr uint64_t kLastPage = 4;
  bool whole = true;
  while (file.starts_with("OggS")) {
    size_t end = 0;
    int open_streams = 0;
    do {
      const std::string_view page = file.substr(end);
      const size_t segments = little_endian(page, kPageHeader - 1, 1);
      size_t size = kPageHeader + segments;
      for (size_t i = 0; i < segments; ++i) size += little_endian(page, kPageHeader + i, 1);
      if (!page.starts_with("OggS") || size > page.size()) {
        decode_with_sndfile(file, audio);
        return false;
      }
      const uint64_t flags = little_endian(page, 5, 1);
      if ((flags & kFirstPage) != 0) ++open_streams;
      if ((flags & kLastPage) != 0) --open_streams;
      end += size;
    } while (open_streams > 0);
    whole = decode_with_sndfile(file.substr(0, end), audio) && whole;
    file.remove_prefix(end);
  }
  return whole;
}

// Most encoders state the number of bytes in a first frame that holds no sound. Some count
// the file's tags too.
bool mp3_is_whole(std::string_view frames, size_t file_size) {
  constexpr size_t kReach = 44;
  constexpr uint64_t kHasFrames = 1;
  constexpr uint64_t kHasBytes = 2;
  const std::string_view start = frames.substr(0, kReach);
  const size_t tag = std::min(start.find("Xing"), start.find("Info"));
  if (tag == std::string_view::npos) return true;
  const uint64_t flags = big_endian(frames, tag + 4, 4);
  const size_t field = tag + ((flags & kHasFrames) != 0 ? 12 : 8);
  return (flags & kHasBytes) == 0 || big_endian(frames, field, 4) <= file_size;
}

bool starts_mp3_frame(std::string_view bytes) {
  const uint64_t header = big_endian(bytes, 0, 4);
  const uint64_t layer = header >> 17 & 3;  // 0 is AAC; 3 is Layer I, or UTF-16's mark
  return header >> 21 == 0x7FF && (layer == 1 || layer == 2);
}

std::string_view without_id3_tags(std::string_view bytes) {
  constexpr size_t kHeader = 10;
  constexpr uint64_t kHasFooter = 0x10;
  while (bytes.starts_with("ID3")) {
    const size_t footer = (little_endian(bytes, 5, 1) & kHasFooter) != 0 ? kHeader : 0;
    bytes = part_of(bytes, kHeader + big_endian(bytes, 6, 4, 7) + footer);
    bytes = part_of(bytes, bytes.find_first_not_of('\0'));
  }
  return bytes;
}

std::string_view what_it_is(std::string_view bytes) {
  if (bytes.empty()) return "it is empty";
  if (bytes.starts_with("version https://git-lfs")) return "it is a Git LFS pointer";
  if (part_of(bytes, bytes.find_first_not_of(" \r\n\t")).starts_with('<'))
    return "it is a web page";
  if (part_of(bytes, 4, 4) == "ftyp") return "it is an MP4 or M4A file";
  if (bytes.starts_with("\x1A\x45\xDF\xA3")) return "it is a WebM or Matroska file";
  return "it is not in a known audio format";
}

// False if the file ends before it should.
bool decode(std::string_view file, DecodedAudio& audio) {
  const std::string_view bytes = without_id3_tags(file);
  const std::string_view kind = part_of(bytes, 8, 4);
  if ((bytes.starts_with("RIFF") || bytes.starts_with("RF64")) && kind == "WAVE") {
    return decode_wav(bytes, audio);
  }
  if (bytes.starts_with("OggS")) return decode_ogg(bytes, audio);
  if (bytes.starts_with("fLaC")) return decode_with_sndfile(bytes, audio);
  if (bytes.starts_with("FORM") && kind.starts_with("AIF")) {
    return decode_with_sndfile(bytes, audio) && 8 + big_endian(bytes, 4, 4) <= bytes.size() + 1;
  }
  if (starts_mp3_frame(bytes)) {
    decode_mp3(bytes, audio);
    return mp3_is_whole(bytes, file.size());
  }
  if (bytes.empty() && !file.empty()) return false;
  refuse(fmt::format("{}; give a WAV, FLAC, Ogg or MP3 file", what_it_is(bytes)));
}

std::string read_pipe(const std::filesystem::path& path) {
  const Descriptor pipe(os::open_file(path, os::OpenMode::kRead));
  std::string bytes;
  std::vector<char> block(size_t{1} << 16);
  while (pipe) {
    const int64_t count = os::read_some(pipe.get(), std::as_writable_bytes(std::span(block)));
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) break;
    if (bytes.size() + count > bytes.capacity()) check_memory_for(2 * bytes.size());
    bytes.append(block.data(), count);
  }
  fail(ErrorCode::kIo, "cannot read {}: {}", path.string(), system_message(errno));
}

}  // namespace

Sound decode_audio(std::span<const std::byte> bytes, std::string_view name,
                   const ReadOptions& options) {
  if (options.sample_rate != 0) check_rate_and_channels(options.sample_rate, 1);
  try {
    Collector collector(options);
    const bool whole =
        decode({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, collector);
    if (!whole && !options.allow_truncated) refuse("it is cut off or damaged; get it again");
    return collector.finish();
  } catch (const Error& error) {
    throw error.within(fmt::format("cannot read {}", name));
  }
}

Sound read_audio(const std::filesystem::path& path, const ReadOptions& options) {
  std::error_code ignored;
  if (std::filesystem::is_fifo(path, ignored)) {
    const std::string bytes = read_pipe(path);
    return decode_audio(std::as_bytes(std::span(bytes)), path.string(), options);
  }
  return decode_audio(MappedFile(path).bytes(), path.string(), options);
}

}  // namespace linnet
