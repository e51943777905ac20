#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/model.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

// What is absent comes from the voice's config.
struct SpeechOptions {
  double speed = 1;
  double volume = 1;
  double sentence_silence = 0.2;  // seconds between sentences
  std::optional<double> noise_scale;
  std::optional<double> noise_w;
  std::optional<int64_t> speaker;
  uint64_t seed = 0;
};

// Speaks the utterances of one text, in order. For one thread at a time.
class Synthesizer {
 public:
  // Piper's voices peak at up to 0.72. Scaling each sentence to its own peak would make loudness
  // jump, and would need the whole sentence before its first sample.
  static constexpr double kGain = 1.3;

  // Throws if the model does not have the inputs and output of a Piper voice.
  Synthesizer(const Voice& voice, const std::shared_ptr<const Model>& model,
              const SpeechOptions& options);

  // The samples, after any silence that goes before them. Valid until the next call.
  std::span<const int16_t> speak(const Utterance& utterance);

  // How many samples so far were too loud, or not numbers.
  int64_t clipped() const { return clipped_; }

  void set_trace(Trace* trace) { runner_.set_trace(trace); }

 private:
  std::span<const float> run(const std::vector<int64_t>& ids);

  std::string model_name_;
  SpeechOptions options_;
  int sample_rate_;
  Runner runner_;
  Tensor scales_;
  std::optional<Tensor> speaker_;
  std::vector<int16_t> samples_;
  uint64_t spoken_ = 0;  // utterances
  double silence_owed_ = 0;
  int64_t clipped_ = 0;
};

}  // namespace linnet
