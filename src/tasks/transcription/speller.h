// Speech to text with a CTC model that reads a waveform, such as wav2vec2. See docs/ctc.md.
#pragma once

#include <memory>
#include <span>

#include "engine/model.h"
#include "tasks/common/alphabet.h"
#include "tasks/common/ctc.h"

namespace linnet {

bool reads_waveform(const Model& network);

// Threads may share one, each with a Speller of its own.
struct SpellingModel {
  static std::shared_ptr<const SpellingModel> load(const ModelBundle& model,
                                                   const ModelOptions& options,
                                                   const std::optional<std::string>& alphabet = {});

  std::shared_ptr<const Model> network;
  Alphabet alphabet;
  int sample_rate = 16000;
  bool normalizes = true;  // each run's samples, to a mean of 0 and a variance of 1
  int64_t frame_samples = 320;
};

// For one thread at a time.
class Speller {
 public:
  explicit Speller(std::shared_ptr<const SpellingModel> model)
      : model_(std::move(model)), runner_(model_->network) {}

  const SpellingModel& model() const { return *model_; }
  Runner& runner() { return runner_; }

  // Mono, at the model's rate, and of any length.
  CtcText spell(std::span<const float> samples, int beam_width);

 private:
  Tensor scores_for(std::span<const float> samples);  // [frames, classes]

  std::shared_ptr<const SpellingModel> model_;
  Runner runner_;
};

}  // namespace linnet
