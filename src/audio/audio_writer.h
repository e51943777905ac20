#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/output_file.h"

namespace linnet {

enum class AudioFormat : uint8_t { kWav, kRaw, kFlac, kOpus, kMp3 };
enum class SampleType : uint8_t { kPcm16, kPcm24, kFloat };

// By the extension, in either case: .flac, .opus, .ogg or .oga (Opus too), .mp3. Any other is WAV.
AudioFormat audio_format_of(const std::filesystem::path& path);

struct AudioEncoding {
  AudioFormat format = AudioFormat::kWav;
  int sample_rate = 0;  // of the samples given; Opus and MP3 resample to a rate that they allow
  int channels = 1;
  SampleType sample_type = SampleType::kPcm16;  // for WAV, raw and FLAC, which has no floats
  int bitrate = 0;                              // bits a second for Opus and MP3; 0 suits speech
};

// Where encoded bytes go. Either function may throw.
struct ByteSink {
  std::function<void(std::span<const std::byte>)> append;
  // Empty for a stream, whose header then states no length.
  std::function<void(uint64_t offset, std::span<const std::byte>)> overwrite;

  // The argument must outlive the sink.
  static ByteSink of(OutputFile& file);
  static ByteSink of(std::vector<std::byte>& memory);
};

class AudioEncoder;

// Encodes interleaved samples as they come, and writes nothing until the first do. WAV and raw load
// no library. For the others, a missing one is reported by the constructor.
class AudioWriter {
 public:
  AudioWriter(ByteSink sink, const AudioEncoding& encoding);
  // Mono. `file` must outlive the writer. Committing it is left to the caller.
  AudioWriter(OutputFile& file, AudioFormat format, int sample_rate);
  ~AudioWriter();

  // Whole frames. Except in a format of floats, samples beyond -1 and 1 saturate.
  void write(std::span<const float> samples);
  void write(std::span<const int16_t> samples);

  // Writes what the encoder holds, and puts the true sizes into the header. In a pipe a WAV's stay
  // 0xFFFFFFFF, which by custom means "until the end". Nothing may be written after this, or after
  // an error.
  void finish();

  int64_t samples() const { return samples_; }  // as given, over all channels

 private:
  std::unique_ptr<AudioEncoder> take_encoder();
  template <typename Sample>
  void write_blocks(std::span<const Sample> samples);

  int channels_;
  std::unique_ptr<AudioEncoder> encoder_;
  int64_t samples_ = 0;
};

}  // namespace linnet
