// What all of the audio code shares about samples. They are floats from -1 to 1, and a frame holds
// one for each channel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace linnet {

constexpr int kMinSampleRate = 100;
constexpr int kMaxSampleRate = 768'000;
constexpr int kMaxChannels = 64;

// Scales by `gain` and rounds to 16 bits, where 1.0 is 32767. What lies beyond saturates and NaN
// becomes silence; the result is the count of such samples. The spans have one size.
int64_t to_pcm16(std::span<const float> samples, float gain, std::span<int16_t> pcm);

// Divides by 32768, as decoders and sound servers do.
std::vector<float> from_pcm16(std::span<const int16_t> pcm);

// Saturates at -1 and 1, and silences NaN.
void saturate(std::span<float> samples);

// The same after scaling by `gain`. Returns how many samples it had to change.
int64_t amplify(std::span<float> samples, float gain);

// These throw unless the arguments are as their names say.
void check_rate_and_channels(int sample_rate, int channels);
void check_whole_frames(size_t samples, int channels);
void check_finite(std::span<const float> values, std::string_view what);
void check_between(std::string_view what, double value, double least, double most);

// Makes room for `count` more samples, or throws if the memory is not there.
void reserve_more(std::vector<float>& samples, size_t count);

}  // namespace linnet
