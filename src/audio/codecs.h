// The compressed formats, behind AudioWriter and read_audio.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "audio/audio_writer.h"

namespace linnet {

class AudioEncoder {
 public:
  virtual ~AudioEncoder() = default;
  virtual void write(std::span<const float> samples) = 0;
  virtual void write(std::span<const int16_t> samples) = 0;
  virtual void finish() = 0;
};

// For FLAC, Opus and MP3.
std::unique_ptr<AudioEncoder> make_compressor(ByteSink sink, const AudioEncoding& encoding);

// Rounds to 24 bits, where 1.0 is the largest value, and saturates.
int32_t to_pcm24(float sample);

// Takes what a decoder finds.
class DecodedAudio {
 public:
  virtual ~DecodedAudio() = default;
  // Comes before the samples of each part of a file.
  virtual void begin(int sample_rate, int channels) = 0;
  virtual void add(std::span<const float> samples) = 0;
};

// Their errors leave the file unnamed. The first returns false if it ends before it should.
bool decode_with_sndfile(std::string_view bytes, DecodedAudio& audio);
void decode_mp3(std::string_view bytes, DecodedAudio& audio);

}  // namespace linnet
