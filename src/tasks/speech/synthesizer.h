#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/scheduler.h"
#include "tasks/speech/chunking.h"
#include "tasks/speech/speech_engine.h"
#include "tasks/speech/utterance.h"

namespace linnet {

// What is absent comes from the voice's config.
struct SpeechOptions {
  static constexpr double kMaxVolume = 10;

  double speed = 1;
  double volume = 1;
  double sentence_silence = 0.2;  // seconds between sentences
  std::optional<double> noise_scale;
  std::optional<double> noise_w;
  std::optional<int64_t> speaker;
  uint64_t seed = 0;
};

// Speaks the utterances of a text, in order. For one thread at a time, but for job().
class Synthesizer {
 public:
  // Piper's voices peak at up to 0.72. Scaling each sentence to its own peak would make loudness
  // jump, and would need the whole sentence before its first sample.
  static constexpr double kGain = 1.3;

  // Gets samples from -1 to 1, which are valid during the call.
  using Sink = std::function<void(std::span<const float>)>;

  // Without `chunking`, each utterance is one run of the model.
  Synthesizer(std::shared_ptr<SpeechEngine> engine, const SpeechOptions& options,
              std::optional<Chunking> chunking);
  ~Synthesizer();
  Synthesizer(const Synthesizer&) = delete;
  Synthesizer& operator=(const Synthesizer&) = delete;

  // Gives any silence that goes before the utterance, and then its samples. Throws Cancelled.
  void speak(const Utterance& utterance, const Sink& sink);

  // The next utterance begins a new text, which was ready to be spoken at `ready`.
  void begin_text(Clock::time_point ready);

  // How many samples so far were too loud, or not numbers.
  int64_t clipped() const { return clipped_; }

  Quality quality() const { return loan_.quality; }
  Job& job() const { return loan_.runner->job(); }
  SpeechMeter& meter() { return meter_; }

  // In place of the engine's profiler.
  void set_trace(Trace* trace) { loan_.runner->set_trace(trace); }

 private:
  template <typename Work>
  auto timed(const char* name, const Work& work);

  void give_silence(double seconds, const Sink& sink);
  void give_chunks(std::span<const NamedTensor> inputs, const Chunking& chunking, const Sink& sink);
  void give(std::span<const float> audio, const Sink& sink);
  int64_t samples_in(double seconds) const;

  std::shared_ptr<SpeechEngine> engine_;
  SpeechOptions options_;
  std::optional<Chunking> chunking_;
  SpeechEngine::Loan loan_;
  SpeechMeter meter_;
  Trace steps_;  // for the profiler
  Tensor scales_;
  std::optional<Tensor> speaker_;
  std::vector<float> samples_;
  uint64_t spoken_ = 0;  // utterances of this text
  double silence_owed_ = 0;
  Clock::time_point dry_at_;  // when a listener will have heard all that was given
  std::optional<Clock::time_point> awaited_since_;  // until the text's first samples
  int64_t clipped_ = 0;
};

}  // namespace linnet
