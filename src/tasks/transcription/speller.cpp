#include "tasks/transcription/speller.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/convert.h"
#include "formats/declared_shape.h"
#include "tasks/common/scores.h"

namespace linnet {
namespace {

// Attention's time grows with the square of the length, so long sound goes in windows. Each keeps
// only the frames that have this much context on both sides.
constexpr int kWindowSeconds = 30;
constexpr int kContextSeconds = 3;

void normalize(std::span<float> samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const float sample : samples) squares += (sample - mean) * (sample - mean);
  const double scale = 1 / std::sqrt(squares / count + 1e-7);
  for (float& sample : samples) sample = static_cast<float>((sample - mean) * scale);
}

}  // namespace

bool reads_waveform(const Model& network) {
  const std::vector<Port>& ports = network.inputs();
  if (ports.size() != 1 && (ports.size() != 2 || ports[1].name != "attention_mask")) return false;
  const std::vector<DeclaredSize> sizes = DeclaredShape::parse(ports[0].shape).sizes;
  return sizes.size() == 2 && !sizes[1].fixed && ports[0].dtype == DType::kF32;
}

std::shared_ptr<const SpellingModel> SpellingModel::load(
    const ModelBundle& model, const ModelOptions& options,
    const std::optional<std::string>& alphabet) {
  model.require_task(CheckpointTask::kSpellsSpeech);
  SpellingModel loaded = {model.load(options)};
  if (!reads_waveform(*loaded.network)) {
    fail(ErrorCode::kInvalidArgument,
         "{} does not read a waveform, which is float32[batch, samples] of any length", model.name);
  }
  loaded.alphabet = Alphabet::of(model, alphabet);
  const JsonField nested = model.json("processor_config.json")["feature_extractor"];
  const JsonField features = nested.present() ? nested : model.json("preprocessor_config.json");
  loaded.sample_rate = static_cast<int>(features["sampling_rate"].integer(4000, 96000, 16000));
  loaded.normalizes = !features["do_normalize"].present() || features["do_normalize"].boolean();
  if (const JsonField strides = model.json("config.json")["conv_stride"]; strides.present()) {
    loaded.frame_samples = 1;
    for (const JsonField& stride : strides.elements()) {
      loaded.frame_samples *= stride.integer(1, loaded.sample_rate / loaded.frame_samples);
    }
  }
  return std::make_shared<const SpellingModel>(std::move(loaded));
}

Tensor Speller::scores_for(std::span<const float> samples) {
  const int64_t length = std::max(std::ssize(samples), 2 * model_->frame_samples);
  const Tensor waveform(DType::kF32, {1, length});
  std::fill(std::ranges::copy(samples, waveform.as<float>()).out, waveform.as<float>() + length, 0);
  if (model_->normalizes) normalize(waveform.span<float>());

  const std::vector<Port>& ports = model_->network->inputs();
  std::vector<NamedTensor> inputs = {{ports[0].name, waveform}};
  Tensor mask;
  if (ports.size() > 1) {
    const float one = 1;
    mask = Tensor(ports[1].dtype, waveform.shape);
    convert(DType::kF32, &one, 0, mask.dtype, mask.data, length);
    inputs.push_back({ports[1].name, mask});
  }
  Tensor scores = as_floats(runner_.run(inputs)[0]);
  if (scores.shape.rank() != 3 || scores.shape.back() < 2) {
    fail(ErrorCode::kInvalidArgument, "{} gives {}, and not scores of [batch, frames, classes]",
         model_->network->name(), scores.describe());
  }
  scores.shape = {scores.elements() / scores.shape.back(), scores.shape.back()};
  return scores;
}

CtcText Speller::spell(std::span<const float> samples, int beam_width) {
  if (!std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); })) {
    fail(ErrorCode::kInvalidArgument, "the sound has samples that are not finite");
  }
  if (samples.empty()) return {};
  const int64_t hop = model_->frame_samples;
  const int64_t window = int64_t{kWindowSeconds} * model_->sample_rate / hop * hop;
  const int64_t context = int64_t{kContextSeconds} * model_->sample_rate / hop * hop;
  std::vector<float> all;
  int64_t classes = 0;
  int64_t stride = hop;
  for (int64_t start = 0;; start += window - 2 * context) {
    const bool is_last = start + window >= std::ssize(samples);
    const auto part = samples.subspan(start, is_last ? std::dynamic_extent : window);
    const Tensor scores = scores_for(part);
    const int64_t frames = scores.shape[0];
    classes = scores.shape[1];
    // Measured, since a bare ONNX file does not state its stride.
    if (start == 0 && frames > 0) stride = std::max<int64_t>((window + frames / 2) / frames, 1);
    const int64_t end = is_last ? frames : std::min((window - context) / stride, frames);
    const int64_t begin = std::min(start == 0 ? 0 : context / stride, end);
    all.insert(all.end(), scores.as<float>() + begin * classes, scores.as<float>() + end * classes);
    if (is_last) break;
  }
  try {
    model_->alphabet.check(classes);
    const CtcFrames frames(Tensor::floats({std::ssize(all) / classes, classes}, all));
    return CtcText::spell(decode_ctc(frames, model_->alphabet.blank(), beam_width),
                          model_->alphabet, classes);
  } catch (const Error& error) {
    throw error.within(model_->network->name());
  }
}

}  // namespace linnet
