// Handles, callbacks and the wrapper. tests/e2e/test_vocoder.py compares real networks.
#include "linnet/cpp/vocoder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "api/expect_error.h"
#include "linnet/cpp/graph.hpp"

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::FloatNear;
using testing::Pointwise;

// Each frame of two bands becomes those two samples, times `gain`.
Model interleaver(const ModelOptions& options = {}) {
  Graph graph = Graph::create();
  const auto gain = graph.add_input("gain", LINNET_DTYPE_F32, {1});
  const auto mel = graph.add_input("mel", LINNET_DTYPE_F32, {1, 2, "frames"});
  const auto weights = graph.add_constant(Tensor::from({2, 1, 2}, {1, 0, 0, 1}));
  const auto sound = graph.add("ConvTranspose", {mel, weights}, {{"strides", {2}}});
  graph.add_output("sound", graph.add("Mul", {sound, gain}));
  return graph.compile(options);
}

class VocoderTest : public testing::Test {
 protected:
  VocoderTest() {
    std::iota(samples_.begin(), samples_.end(), 0.0F);
    mel_ = Tensor::from({50, 2}, samples_).transpose({1, 0});
    options_.first_chunk_samples = 5;
    options_.longest_chunk_samples = 30;
  }

  bool stream(const Vocoder::Callback& callback) const {
    return vocoder_.stream(mel_, callback, options_, {{"gain", gain_}});
  }

  std::vector<float> samples_ = std::vector<float>(100);
  Tensor mel_;
  Tensor gain_ = Tensor::from({1}, {1});
  VocoderRunOptions options_;
  Vocoder vocoder_{interleaver()};
};

TEST_F(VocoderTest, RunsWhole) {
  EXPECT_EQ(vocoder_.bands(), 2U);
  const Tensor sound = vocoder_.run(mel_, {}, {{"gain", gain_}});
  EXPECT_THAT(sound.shape(), ElementsAre(100, 1));
  EXPECT_EQ(sound.to_vector(), samples_);
}

TEST_F(VocoderTest, ChunksGrowAndOutliveTheHandles) {
  std::vector<float> heard;
  std::vector<size_t> counts;
  EXPECT_TRUE(stream([&](const linnet_vocoder_chunk& chunk) {
    vocoder_.reset();
    mel_.reset();
    gain_.reset();
    heard.insert(heard.end(), chunk.samples, chunk.samples + chunk.count);
    counts.push_back(chunk.count);
    return true;
  }));
  EXPECT_EQ(heard, samples_);
  EXPECT_THAT(counts, ElementsAre(5, 10, 20, 30, 30, 5));
}

TEST_F(VocoderTest, ACallbackStopsItOrThrows) {
  int calls = 0;
  EXPECT_FALSE(stream([&](const auto&) { return ++calls < 2; }));
  EXPECT_EQ(calls, 2);
  EXPECT_THROW(stream([](const auto&) -> bool { throw std::domain_error("mine"); }),
               std::domain_error);
  EXPECT_EQ(vocoder_.run(mel_, {}, {{"gain", gain_}}).to_vector(), samples_);
}

TEST_F(VocoderTest, UsesTheModelsAllocator) {
  const Allocator counting = Allocator::counting();
  ModelOptions options;
  options.allocator = counting.get();
  const Vocoder vocoder(interleaver(options));
  const size_t loaded = counting.statistics().bytes_in_use;
  const Tensor sound = vocoder.run(mel_, {}, {{"gain", gain_}});
  EXPECT_GE(counting.statistics().bytes_in_use, loaded + sound.size() * sizeof(float));
}

TEST_F(VocoderTest, RefusesBadArguments) {
  linnet_tensor* sound = nullptr;
  linnet_vocoder* made = nullptr;
  EXPECT_TRUE(invalid(linnet_vocoder_run(nullptr, mel_.get(), nullptr, &sound), "'vocoder'"));
  EXPECT_TRUE(
      invalid(linnet_vocoder_run(vocoder_.get(), nullptr, nullptr, &sound), "'spectrogram'"));
  EXPECT_TRUE(invalid(linnet_vocoder_run(vocoder_.get(), mel_.get(), nullptr, nullptr), "'sound'"));
  EXPECT_TRUE(invalid(linnet_vocoder_run(vocoder_.get(), mel_.get(), nullptr, &sound), "'gain'"));
  EXPECT_TRUE(invalid(linnet_vocoder_create(nullptr, nullptr, &made), "'model'"));
  EXPECT_TRUE(invalid(linnet_vocoder_create_griffin_lim(nullptr, nullptr, &made), "'mel'"));
  EXPECT_TRUE(invalid(linnet_vocoder_load(nullptr, nullptr, nullptr, &made), "'name'"));
  EXPECT_TRUE(throws([] { Vocoder::load("./absent.onnx"); }, LINNET_ERROR_IO, "absent.onnx"));
  EXPECT_TRUE(throws([&] { stream(nullptr); }, LINNET_ERROR_INVALID_ARGUMENT, "'callback'"));

  VocoderOptions options;
  options.layout = static_cast<linnet_vocoder_layout>(3);
  EXPECT_TRUE(invalid(linnet_vocoder_create(interleaver().get(), &options, &made), "3 is not a"));
  options_.first_chunk_samples = 0;
  EXPECT_TRUE(throws([&] { stream([](const auto&) { return true; }); },
                     LINNET_ERROR_INVALID_ARGUMENT, "at least one sample"));

  const linnet_vocoder* stale = vocoder_.get();
  vocoder_.reset();
  EXPECT_TRUE(invalid(linnet_vocoder_run(stale, mel_.get(), nullptr, &sound), "destroyed"));
}

TEST(GriffinLimVocoder, RecoversATone) {
  std::vector<float> tone(2048);
  for (size_t i = 0; i < tone.size(); ++i) tone[i] = 0.3F * std::sin(0.4F * static_cast<float>(i));
  linnet_stft_options stft = LINNET_STFT_OPTIONS_INIT;
  stft.size = 256;
  linnet_mel_options bands = LINNET_MEL_OPTIONS_INIT;
  bands.power = 1;
  const Mel mel(8000, stft, bands);
  const Vocoder vocoder = Vocoder::griffin_lim(mel);
  EXPECT_EQ(vocoder.bands(), 80U);

  const Tensor wanted = mel.forward(tone);
  const std::vector<float> sound = vocoder.run(wanted).to_vector();
  const std::vector<float> levels = wanted.to_vector();
  const float peak = *std::max_element(levels.begin(), levels.end());
  EXPECT_THAT(mel.forward(sound).to_vector(), Pointwise(FloatNear(0.3F * peak), levels));

  std::vector<float> heard;
  vocoder.stream(wanted, [&](const linnet_vocoder_chunk& chunk) {
    heard.insert(heard.end(), chunk.samples, chunk.samples + chunk.count);
    return true;
  });
  EXPECT_THAT(heard, ElementsAreArray(sound));

  VocoderRunOptions seeded;
  seeded.seed = 1;
  EXPECT_NE(vocoder.run(wanted, seeded).to_vector(), sound);
  linnet_griffin_lim_options options = LINNET_GRIFFIN_LIM_OPTIONS_INIT;
  options.momentum = 2;
  EXPECT_TRUE(throws([&] { Vocoder::griffin_lim(mel, options); }, LINNET_ERROR_INVALID_ARGUMENT,
                     "momentum"));
}

}  // namespace
}  // namespace linnet
