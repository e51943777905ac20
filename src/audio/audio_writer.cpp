#include "audio/audio_writer.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <optional>
#include <string>

#include "audio/codecs.h"
#include "audio/pcm.h"
#include "base/error.h"

namespace linnet {
namespace {

static_assert(std::endian::native == std::endian::little, "samples are written as they are held");

constexpr uint32_t kUnknownSize = 0xFFFFFFFF;
constexpr uint32_t kHeaderAfterSize = 36;  // the part of the header that the RIFF size counts
constexpr uint64_t kMaxWavBytes = kUnknownSize - kHeaderAfterSize - 1;
constexpr size_t kBlockFrames = size_t{1} << 16;  // bounds what a conversion holds

void append_number(std::string& bytes, uint32_t value, uint32_t size) {
  for (uint32_t i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
}

std::string wav_header(const AudioEncoding& encoding, std::optional<uint32_t> data_bytes) {
  const bool floats = encoding.sample_type == SampleType::kFloat;
  const uint32_t sample_bytes = floats ? 4 : encoding.sample_type == SampleType::kPcm24 ? 3 : 2;
  const uint32_t frame_bytes = sample_bytes * encoding.channels;
  std::string header = "RIFF";
  const auto number = [&](uint32_t value, uint32_t size) { append_number(header, value, size); };
  number(data_bytes ? kHeaderAfterSize + *data_bytes + *data_bytes % 2 : kUnknownSize, 4);
  header += "WAVEfmt ";
  number(16, 4);              // the size of this chunk
  number(floats ? 3 : 1, 2);  // the kind of sample
  number(encoding.channels, 2);
  number(encoding.sample_rate, 4);
  number(encoding.sample_rate * frame_bytes, 4);  // bytes a second
  number(frame_bytes, 2);
  number(8 * sample_bytes, 2);
  header += "data";
  number(data_bytes.value_or(kUnknownSize), 4);
  return header;
}

// WAV and raw samples.
class PlainEncoder : public AudioEncoder {
 public:
  PlainEncoder(ByteSink sink, const AudioEncoding& encoding)
      : sink_(std::move(sink)), encoding_(encoding) {}

  void write(std::span<const float> samples) override {
    if (encoding_.sample_type == SampleType::kFloat) {
      append(std::as_bytes(samples));
    } else if (encoding_.sample_type == SampleType::kPcm24) {
      std::string bytes;
      for (const float sample : samples) append_number(bytes, to_pcm24(sample), 3);
      append(std::as_bytes(std::span(bytes)));
    } else {
      std::vector<int16_t> pcm(samples.size());
      to_pcm16(samples, 1, pcm);
      write(pcm);
    }
  }

  void write(std::span<const int16_t> samples) override {
    if (encoding_.sample_type == SampleType::kFloat) {
      write(from_pcm16(samples));
    } else if (encoding_.sample_type == SampleType::kPcm24) {
      std::string bytes;
      for (const int16_t sample : samples) append_number(bytes, sample << 8, 3);
      append(std::as_bytes(std::span(bytes)));
    } else {
      append(std::as_bytes(samples));
    }
  }

  void finish() override {
    start();
    if (!states_size()) return;
    constexpr std::byte kPadding{0};  // chunks have even sizes
    if (bytes_ % 2 != 0) sink_.append({&kPadding, 1});
    const std::string header = wav_header(encoding_, static_cast<uint32_t>(bytes_));
    sink_.overwrite(0, std::as_bytes(std::span(header)));
  }

 private:
  bool states_size() const { return encoding_.format == AudioFormat::kWav && sink_.overwrite; }

  void start() {
    if (std::exchange(started_, true) || encoding_.format != AudioFormat::kWav) return;
    const std::string header = wav_header(encoding_, {});
    sink_.append(std::as_bytes(std::span(header)));
  }

  void append(std::span<const std::byte> bytes) {
    start();
    bytes_ += bytes.size();
    if (states_size() && bytes_ > kMaxWavBytes) {
      fail(ErrorCode::kIo, "the audio passes the 4 GiB that a WAV file can hold; write FLAC");
    }
    sink_.append(bytes);
  }

  ByteSink sink_;
  AudioEncoding encoding_;
  bool started_ = false;
  uint64_t bytes_ = 0;
};

}  // namespace

AudioFormat audio_format_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(letter & 0xFF));
  if (extension == ".flac") return AudioFormat::kFlac;
  if (extension == ".mp3") return AudioFormat::kMp3;
  const bool ogg = extension == ".opus" || extension == ".ogg" || extension == ".oga";
  return ogg ? AudioFormat::kOpus : AudioFormat::kWav;
}

ByteSink ByteSink::of(OutputFile& file) {
  ByteSink sink = {.append = [&file](std::span<const std::byte> bytes) { file.write(bytes); }};
  if (file.seekable()) sink.overwrite = std::bind_front(&OutputFile::write_at, &file);
  return sink;
}

ByteSink ByteSink::of(std::vector<std::byte>& memory) {
  return {.append =
              [&memory](std::span<const std::byte> bytes) {
                memory.insert(memory.end(), bytes.begin(), bytes.end());
              },
          .overwrite =
              [&memory](uint64_t offset, std::span<const std::byte> bytes) {
                std::ranges::copy(bytes, memory.data() + offset);
              }};
}

AudioWriter::AudioWriter(ByteSink sink, const AudioEncoding& encoding)
    : channels_(encoding.channels) {
  check_rate_and_channels(encoding.sample_rate, encoding.channels);
  if (encoding.format == AudioFormat::kWav || encoding.format == AudioFormat::kRaw) {
    encoder_ = std::make_unique<PlainEncoder>(std::move(sink), encoding);
  } else {
    encoder_ = make_compressor(std::move(sink), encoding);
  }
}

AudioWriter::AudioWriter(OutputFile& file, AudioFormat format, int sample_rate)
    : AudioWriter(ByteSink::of(file), {.format = format, .sample_rate = sample_rate}) {}

AudioWriter::~AudioWriter() = default;

std::unique_ptr<AudioEncoder> AudioWriter::take_encoder() {
  if (!encoder_) fail(ErrorCode::kInvalidArgument, "the audio writer has finished, or has failed");
  return std::move(encoder_);
}

template <typename Sample>
void AudioWriter::write_blocks(std::span<const Sample> samples) {
  check_whole_frames(samples.size(), channels_);
  std::unique_ptr<AudioEncoder> encoder = take_encoder();  // and so an error ends it
  const size_t block = kBlockFrames * channels_;
  for (size_t at = 0; at < samples.size(); at += block) {
    encoder->write(samples.subspan(at, std::min(block, samples.size() - at)));
  }
  encoder_ = std::move(encoder);
  samples_ += std::ssize(samples);
}

void AudioWriter::write(std::span<const float> samples) { write_blocks(samples); }
void AudioWriter::write(std::span<const int16_t> samples) { write_blocks(samples); }
void AudioWriter::finish() { take_encoder()->finish(); }

}  // namespace linnet
