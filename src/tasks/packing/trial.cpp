#include "tasks/packing/trial.h"

#include <algorithm>

#include "tasks/speech/voice_config.h"

namespace linnet::packing {
namespace {

OutputKind kind_of(Manifest::Task task) {
  using enum Manifest::Task;
  if (task == kSpeech) return OutputKind::kAudio;
  return task == kGraph || task == kEmbedding ? OutputKind::kValues : OutputKind::kLogits;
}

// Noise is tied to positions, so one longer sound would change all the noise after it.
Sample without_noise(const Sample& sample) {
  Sample quiet;
  for (size_t index = 0; index < sample.inputs.size(); ++index) {
    const auto& [name, view] = sample.inputs[index];
    const bool is_scales = name == "scales" && view.dtype == DType::kF32 && view.elements() == 3;
    quiet.add(name, is_scales ? Tensor::floats(view.shape, {0, view.as<float>()[1], 0})
                              : sample.tensors[index]);
  }
  return quiet;
}

// A blueprint's logits come last, under any name.
size_t logits_output(const std::vector<Port>& ports) {
  const size_t named = std::ranges::find(ports, "logits", &Port::name) - ports.begin();
  return std::min(named, ports.size() - 1);
}

}  // namespace

Trial::Trial(const Package& package, const std::shared_ptr<const Model>& model,
             const std::optional<std::filesystem::path>& folder)
    : samples_(folder ? read_samples(*folder, package, *model) : usual_samples(package, *model)),
      kind_(kind_of(package.manifest().task)) {
  if (kind_ == OutputKind::kAudio) sample_rate_ = Voice::of(package.folder()).config.sample_rate;
  expected_ = run(model);
}

Distance Trial::measure(const std::shared_ptr<const Model>& model) const {
  return distance_between(expected_, run(model), kind_, sample_rate_);
}

std::vector<Outputs> Trial::run(const std::shared_ptr<const Model>& model) const {
  Runner runner(model);
  std::vector<Outputs> results;
  for (const Sample& sample : samples_) {
    const Sample given = kind_ == OutputKind::kAudio ? without_noise(sample) : sample;
    std::span<const TensorView> outputs = runner.run(given.inputs);
    if (kind_ == OutputKind::kAudio) outputs = outputs.first(1);
    if (kind_ == OutputKind::kLogits) outputs = outputs.subspan(logits_output(model->outputs()), 1);
    Outputs& kept = results.emplace_back();
    for (const TensorView& output : outputs) {
      if (is_container(output) || output.dtype == DType::kString) continue;
      kept.push_back(Tensor::copy_of(output));
    }
    if (kept.empty()) {
      fail(ErrorCode::kNotImplemented, "{} gives no tensor of numbers to compare", model->name());
    }
  }
  return results;
}

}  // namespace linnet::packing
