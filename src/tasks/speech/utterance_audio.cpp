#include "tasks/speech/utterance_audio.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "tasks/speech/durations.h"

namespace linnet {
namespace {

[[noreturn]] void fail_without_durations(const Voice& voice, std::string_view purpose) {
  fail(ErrorCode::kNotImplemented,
       "{} cannot {}, as its graph does not show how long each id lasts; export it "
       "with that as a further output called 'durations'",
       voice.model.string(), purpose);
}

}  // namespace

void check_controls(const Voice& voice, const VoiceControls& controls) {
  if (controls.speed != 1 && !voice.config.has_speed) {
    fail(ErrorCode::kInvalidArgument,
         "{}: the speed must be 1, as no stage reads the wire 'speed', 'length_scale' or 'scales'",
         voice.model.string());
  }
  if ((controls.noise_scale || controls.noise_w) && !voice.config.family->traits().has_noise) {
    warn("this voice has no noise to scale, so the noise options are ignored");
  }
}

void require_durations(const Voice& voice, const Model& model, std::string_view purpose) {
  if (!durations_output(model)) fail_without_durations(voice, purpose);
}

UtteranceAudio::UtteranceAudio(const Voice& voice, const Model& model, Runner& runner,
                               const Utterance& utterance, const VoiceControls& controls,
                               bool in_pieces)
    : voice_(voice), ids_(std::ssize(utterance.ids)) {
  const VoiceFamily& family = *voice.config.family;
  std::vector<ModelInput> owned = family.inputs(voice.config, model, utterance, controls);
  if (takes_stretches(model)) {
    owned.push_back({kStretchInput, Tensor::floats({ids_}, utterance.stretches)});
  }
  std::vector<NamedTensor> inputs;
  inputs.reserve(owned.size());
  for (const ModelInput& input : owned) inputs.push_back({input.name, input.value});

  const std::optional<size_t> output = durations_output(model);
  if (in_pieces && family.traits().streams) {
    const OutputStream& stream = stream_.emplace(runner.stream(inputs));
    computed_ = stream.length();
    kept_ = {0, computed_};
    if (output) durations_ = stream.further_output(*output);
    return;
  }
  const std::span<const TensorView> outputs = runner.run(inputs);
  whole_ = outputs[0].span<const float>();
  computed_ = std::ssize(whole_);
  kept_ = family.kept(whole_, utterance, controls);
  if (output) durations_ = outputs[*output];
}

std::span<const float> UtteranceAudio::next(int64_t samples) {
  const int64_t start = position_;
  position_ += std::clamp<int64_t>(samples, 0, length() - position_);
  if (position_ == start) return {};
  if (stream_) return stream_->next(position_ - start).span<const float>();
  return whole_.subspan(kept_.begin + start, position_ - start);
}

std::vector<int64_t> UtteranceAudio::id_starts() const {
  if (!durations_ || durations_->elements() != ids_)
    fail_without_durations(voice_, kGiveTimestamps);
  std::vector<int64_t> starts = starts_of(*durations_, computed_);
  const int64_t shift = kept_.begin + voice_.config.family->traits().sound_lead;
  for (int64_t& start : starts) start = std::clamp<int64_t>(start - shift, 0, length());
  starts.back() = length();
  return starts;
}

}  // namespace linnet
