// The voice here is a sum of harmonics under known resonances, so the right answers are formulas.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <random>

#include "audio/limiter.h"
#include "audio/pitch_tracker.h"
#include "audio/voice_shaper.h"
#include "base/thread_pool.h"

namespace linnet {
namespace {

constexpr int kRate = 16000;
constexpr double kTurn = 2 * std::numbers::pi;

double resonance(double hertz) {
  double gain = 1;
  for (const double formant : {700.0, 1500.0, 2600.0}) {
    gain /= std::abs(std::complex(1 - std::pow(hertz / formant, 2), 0.25 * hertz / formant));
  }
  return gain;
}

// A second whose pitch rises evenly by `rise` octaves. Its power does not depend on the pitch.
std::vector<float> vowel(double pitch, int rate = kRate, double rise = 0) {
  std::vector<float> samples(rate);
  double turns = 0;
  for (int at = 0; at < rate; ++at) {
    const double now = pitch * std::exp2(rise * at / rate);
    turns += now / rate;
    for (int number = 1; number * now < 3500; ++number) {
      samples[at] +=
          0.0005 * std::sqrt(now) * resonance(number * now) * std::cos(kTurn * number * turns);
    }
  }
  return samples;
}

std::vector<float> noise(size_t count) {
  std::mt19937 random(1);
  std::vector<float> samples(count);
  std::ranges::generate(samples, [&] { return std::normal_distribution(0.0F, 0.1F)(random); });
  return samples;
}

std::vector<float> shaped(std::span<const float> samples, const VoiceShape& shape, int rate = kRate,
                          size_t chunk = 1 << 20) {
  ThreadPool pool(chunk % 3 + 1);
  VoiceShaper shaper(rate, shape, 1, pool);
  std::vector<float> output;
  for (size_t at = 0; at < samples.size(); at += chunk) {
    shaper.add(samples.subspan(at, std::min(chunk, samples.size() - at)), output);
  }
  shaper.finish(output);
  return output;
}

// Of a partial in the middle of a second.
double amplitude_at(std::span<const float> samples, double hertz) {
  std::complex<double> sum;
  for (int at = 0; at < kRate / 4; ++at) {
    const double window = 1 - std::cos(kTurn * at / (kRate / 4.0));
    sum += samples[kRate * 3 / 8 + at] * window * std::polar(1.0, kTurn * hertz * at / kRate);
  }
  return 2 * std::abs(sum) / (kRate / 4.0);
}

double cents(double hertz, double expected) { return 1200 * std::log2(hertz / expected); }

TEST(PitchTracker, FollowsAGlideAtAnyRate) {
  for (const int rate : {8000, 22050, 48000}) {
    for (const double start : {70.0, 150.0, 380.0}) {
      const std::vector<float> pitches = track_pitch(vowel(start, rate, 0.5), rate, 60, 600);
      for (size_t frame = 8; frame + 8 < pitches.size(); ++frame) {
        const double expected = start * std::exp2(0.5 * frame * pitch_frame_seconds(rate));
        ASSERT_NEAR(cents(pitches[frame], expected), 0, 10) << rate << " " << start << " " << frame;
      }
    }
  }
}

TEST(PitchTracker, FindsNoPitchInNoiseOrSilence) {
  EXPECT_EQ(std::ranges::max(track_pitch(noise(kRate), kRate, 60, 600)), 0);
  EXPECT_EQ(std::ranges::max(track_pitch(std::vector<float>(kRate), kRate, 60, 600)), 0);
}

TEST(VoiceShaper, MovesPitchAndFormantsEachByItself) {
  for (const VoiceShape& shape :
       {VoiceShape{.pitch = 4}, VoiceShape{.pitch = -5}, VoiceShape{.formant = 3},
        VoiceShape{.pitch = 7, .formant = -2}, VoiceShape{.added_hz = 30}}) {
    const std::vector<float> output = shaped(vowel(120), shape);
    const double pitch = 120 * std::exp2(shape.pitch / 12) + shape.added_hz;
    const double ratio = std::exp2(shape.formant / 12);
    for (int number = 1; number * pitch < 2800 * ratio; ++number) {
      const double expected = 0.0005 * std::sqrt(pitch / ratio) * resonance(number * pitch / ratio);
      EXPECT_NEAR(20 * std::log10(amplitude_at(output, number * pitch) / expected), 0, 1.5)
          << shape.pitch << " " << shape.formant << " " << number;
    }
  }
}

TEST(VoiceShaper, PutsThePitchIntoARange) {
  const std::vector<float> input = vowel(100, kRate, 1);
  const auto track = [&](const VoiceShape& shape) {
    return track_pitch(shaped(input, shape), kRate, 60, 600);
  };
  const std::vector<float> narrow = track({.middle_hz = 200, .width = 4});
  EXPECT_NEAR(cents(narrow[10], 200), -200, 15);
  EXPECT_NEAR(cents(narrow[100], 200), 0, 15);
  EXPECT_NEAR(cents(narrow[190], 200), 200, 15);
  const std::vector<float> level = track({.range = 0});
  EXPECT_NEAR(cents(level[20], 141.4), 0, 15);
  EXPECT_NEAR(cents(level[180], 141.4), 0, 15);
}

TEST(VoiceShaper, LeavesWhatHasNoPitchAlone) {
  const std::vector<float> input = noise(4001);
  const std::vector<float> output = shaped(input, {.pitch = 5});
  ASSERT_EQ(output.size(), input.size());
  for (size_t at = 0; at < input.size(); ++at) ASSERT_NEAR(output[at], input[at], 1e-6) << at;
}

TEST(VoiceShaper, GivesTheSameBitsForAnyChunksAndThreads) {
  std::vector<float> input = vowel(140, kRate, -0.5);
  std::ranges::copy(noise(2000), input.begin() + 6000);
  const VoiceShape shape = {.pitch = 3, .formant = 1};
  const std::vector<float> whole = shaped(input, shape);
  for (const size_t chunk : {1, 77, 4998}) EXPECT_EQ(shaped(input, shape, kRate, chunk), whole);
}

TEST(VoiceShaper, GivesAsManyGoodSamplesAsItGetsOfAnyKind) {
  for (const int rate : {100, 1001, 16001, 96000}) {
    for (const size_t count : {0, 1, 80, 81, 3000}) {
      std::vector<float> input(count);
      for (size_t at = 0; at < count; ++at) input[at] = at % 37 == 0 ? 50 : -1;
      if (count > 80) input[40] = std::numeric_limits<float>::quiet_NaN();
      for (const double way : {-1, 1}) {
        const std::vector<float> output =
            shaped(input, {.pitch = 24 * way, .formant = -12 * way}, rate);
        ASSERT_EQ(output.size(), count);
        EXPECT_TRUE(std::ranges::all_of(output, [](float s) { return std::abs(s) < 1.0001F; }))
            << rate;
      }
    }
  }
}

TEST(Limiter, TurnsDownSmoothlyAndOnlyNearAPeak) {
  std::vector<float> input(kRate, 0.5F);
  input[4000] = 1.2F;
  Limiter limiter(kRate, 0.9F);
  std::vector<float> output;
  limiter.add(input, output);
  limiter.finish(output);
  ASSERT_EQ(output.size(), input.size());
  EXPECT_FLOAT_EQ(output[4000], 0.9F);
  for (size_t at = 1; at < input.size(); ++at) {
    ASSERT_NEAR(output[at] / input[at], output[at - 1] / input[at - 1], 0.002) << at;
    ASSERT_TRUE(output[at] == 0.5F || (at > 3600 && at < 6400)) << at;
  }
}

}  // namespace
}  // namespace linnet
