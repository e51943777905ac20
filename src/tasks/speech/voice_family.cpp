#include "tasks/speech/voice_family.h"

#include <algorithm>

#include "base/error.h"
#include "engine/model.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"

namespace linnet {
namespace {

// Piper's voices peak at up to 0.72. Scaling each sentence to its own peak would make loudness
// jump, and would need the whole sentence before its first sample.
constexpr double kGain = 1.3;

bool has_input(const Model& model, std::string_view name) {
  return std::ranges::find(model.inputs(), name, &Port::name) != model.inputs().end();
}

class PiperFamily : public VoiceFamily {
 public:
  Traits traits() const override { return {.name = "piper", .gain = kGain}; }

  PieceLimits limits(double /*speed*/) const override {
    return {.first = UtteranceBuilder::kMaxPhonemes, .longest = UtteranceBuilder::kMaxPhonemes};
  }

  std::u32string respelled(std::u32string_view ipa) const override { return std::u32string(ipa); }

  void check(const Voice& voice, const Model& model) const override {
    const std::string name = voice.model.string();
    for (const char* input : {"input", "input_lengths", "scales"}) {
      if (!has_input(model, input)) {
        fail(ErrorCode::kModel, "{} is not a Piper voice, as it has no input '{}'", name, input);
      }
    }
    check_audio_output(voice, model, "a Piper voice");
    if (voice.config.speakers > 1 && !has_input(model, "sid")) {
      fail(ErrorCode::kModel,
           "{} has one speaker but its config lists {}; use the config that came with the model",
           name, voice.config.speakers);
    }
  }

  std::vector<ModelInput> inputs(const VoiceConfig& config, const Model& model,
                                 const Utterance& utterance,
                                 const VoiceControls& controls) const override {
    const int64_t length = std::ssize(utterance.ids);
    const std::vector<float> scales = {
        static_cast<float>(controls.noise_scale.value_or(config.noise_scale)),
        static_cast<float>(config.length_scale / controls.speed),
        static_cast<float>(controls.noise_w.value_or(config.noise_w))};
    std::vector<ModelInput> inputs = {{"input", Tensor::integers({1, length}, utterance.ids)},
                                      {"input_lengths", Tensor::integers({1}, {length})},
                                      {"scales", Tensor::floats({3}, scales)}};
    if (has_input(model, "sid")) {
      const int64_t speaker = controls.speaker.value_or(config.default_speaker);
      inputs.push_back({"sid", Tensor::integers({1}, {speaker})});
    }
    return inputs;
  }
};

}  // namespace

void VoiceFamily::check_audio_output(const Voice& voice, const Model& model,
                                     std::string_view what) {
  if (model.outputs().empty() || model.outputs().front().dtype != DType::kF32 ||
      model.outputs().front().container != Container::kNone) {
    fail(ErrorCode::kModel, "{} is not {}, as its output is not float32 audio",
         voice.model.string(), what);
  }
}

std::shared_ptr<const VoiceFamily> piper_family() { return std::make_shared<PiperFamily>(); }

}  // namespace linnet
