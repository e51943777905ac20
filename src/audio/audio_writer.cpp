#include "audio/audio_writer.h"

#include <bit>
#include <optional>
#include <string>

#include "base/error.h"

namespace linnet {
namespace {

static_assert(std::endian::native == std::endian::little, "samples are written as they are held");

constexpr uint32_t kUnknownSize = 0xFFFFFFFF;
constexpr uint32_t kSampleBytes = 2;
constexpr uint32_t kHeaderAfterSize = 36;  // the part of the header that the RIFF size counts
constexpr int64_t kMaxWavSamples = (kUnknownSize - kHeaderAfterSize) / kSampleBytes;

std::string wav_header(uint32_t sample_rate, std::optional<uint32_t> data_bytes) {
  std::string header;
  const auto number = [&](uint32_t value, int bytes) {
    for (int i = 0; i < bytes; ++i) header += static_cast<char>(value >> (8 * i));
  };
  header += "RIFF";
  number(data_bytes ? kHeaderAfterSize + *data_bytes : kUnknownSize, 4);
  header += "WAVEfmt ";
  number(16, 4);  // the size of this chunk
  number(1, 2);   // integer PCM
  number(1, 2);   // channels
  number(sample_rate, 4);
  number(sample_rate * kSampleBytes, 4);  // bytes a second
  number(kSampleBytes, 2);                // bytes a frame
  number(8 * kSampleBytes, 2);            // bits a sample
  header += "data";
  number(data_bytes.value_or(kUnknownSize), 4);
  return header;
}

}  // namespace

AudioWriter::AudioWriter(OutputFile& file, AudioFormat format, int sample_rate)
    : file_(file), format_(format), sample_rate_(sample_rate) {}

void AudioWriter::start() {
  if (!started_ && format_ == AudioFormat::kWav) file_.write(wav_header(sample_rate_, {}));
  started_ = true;
}

void AudioWriter::write(std::span<const int16_t> samples) {
  start();
  samples_ += std::ssize(samples);
  if (format_ == AudioFormat::kWav && file_.seekable() && samples_ > kMaxWavSamples) {
    fail(ErrorCode::kIo, "the audio passes the 4 GiB that a WAV file can hold; split the text");
  }
  file_.write(std::as_bytes(samples));
}

void AudioWriter::finish() {
  start();
  if (format_ != AudioFormat::kWav || !file_.seekable()) return;
  const std::string header = wav_header(sample_rate_, samples_ * kSampleBytes);
  file_.write_at(0, std::as_bytes(std::span(header)));
}

}  // namespace linnet
