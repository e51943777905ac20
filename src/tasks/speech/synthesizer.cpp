#include "tasks/speech/synthesizer.h"

#include <algorithm>
#include <cmath>

#include "audio/pcm.h"
#include "base/error.h"
#include "base/noise.h"

namespace linnet {
namespace {

bool has_input(const Model& model, std::string_view name) {
  return std::ranges::find(model.inputs(), name, &Port::name) != model.inputs().end();
}

void check_interface(const Voice& voice, const Model& model) {
  const std::string name = voice.model.string();
  for (const char* input : {"input", "input_lengths", "scales"}) {
    if (!has_input(model, input)) {
      fail(ErrorCode::kModel, "{} is not a Piper voice, as it has no input '{}'", name, input);
    }
  }
  if (model.outputs().empty() || model.outputs().front().dtype != DType::kF32) {
    fail(ErrorCode::kModel, "{} is not a Piper voice, as its output is not float32 audio", name);
  }
  if (voice.config.speakers > 1 && !has_input(model, "sid")) {
    fail(ErrorCode::kModel,
         "{} has one speaker but its config lists {}; use the config that came with the model",
         name, voice.config.speakers);
  }
}

// With one seed for all, every sentence would start with the same noise.
uint64_t seed_of_utterance(uint64_t seed, uint64_t index) {
  const NoiseKey key = NoiseKey::of(seed, index);
  return uint64_t{key.high} << 32 | key.low;
}

}  // namespace

Synthesizer::Synthesizer(const Voice& voice, const std::shared_ptr<const Model>& model,
                         const SpeechOptions& options)
    : model_name_(voice.model.string()),
      options_(options),
      sample_rate_(voice.config.sample_rate),
      runner_(model) {
  check_interface(voice, *model);
  const VoiceConfig& config = voice.config;
  scales_ =
      Tensor::floats({3}, {static_cast<float>(options.noise_scale.value_or(config.noise_scale)),
                           static_cast<float>(config.length_scale / options.speed),
                           static_cast<float>(options.noise_w.value_or(config.noise_w))});
  if (has_input(*model, "sid")) {
    speaker_ = Tensor::integers({1}, {options.speaker.value_or(config.default_speaker)});
  }
}

std::span<const int16_t> Synthesizer::speak(const Utterance& utterance) {
  if (spoken_ > 0 && utterance.starts_sentence) silence_owed_ += options_.sentence_silence;
  const auto silence = static_cast<size_t>(std::llround(silence_owed_ * sample_rate_));
  silence_owed_ = utterance.silence_after;

  runner_.set_seed(seed_of_utterance(options_.seed, spoken_++));
  const std::span<const float> audio = run(utterance.ids);
  samples_.assign(silence + audio.size(), 0);
  clipped_ += to_pcm16(audio, static_cast<float>(kGain * options_.volume),
                       std::span(samples_).subspan(silence));
  return samples_;
}

std::span<const float> Synthesizer::run(const std::vector<int64_t>& ids) {
  const Tensor input = Tensor::integers({1, std::ssize(ids)}, ids);
  const Tensor length = Tensor::integers({1}, {std::ssize(ids)});
  std::vector<NamedTensor> inputs = {
      {"input", input}, {"input_lengths", length}, {"scales", scales_}};
  if (speaker_) inputs.push_back({"sid", *speaker_});
  try {
    return runner_.run(inputs).front().span<const float>();
  } catch (const Error& error) {
    throw error.within("cannot speak with " + model_name_);
  }
}

}  // namespace linnet
