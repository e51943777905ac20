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
#include "tasks/speech/utterance_audio.h"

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
  std::optional<double> length_scale;  // larger is slower; `speed` divides it
  std::string speaker_name;            // as it was given, since only an extension may know it
  double pitch = 0;                    // semitones, to VoiceShape::kMaxPitch either way
  double formant = 0;                  // likewise, to VoiceShape::kMaxFormant

  // By a name or a number.
  void choose_speaker(const VoiceExtensions& voice, const std::string& name);
  Occasion occasion() const { return {.speaker = speaker, .speaker_name = speaker_name}; }
};

// With one seed for all of a text, every sentence would start with the same noise.
uint64_t seed_of_utterance(uint64_t seed, uint64_t index);

// Runs a voice's model on utterances. For one thread at a time, but for job().
class Synthesizer {
 public:
  // Gets the model's own samples, which are valid during the call.
  using Sink = std::function<void(std::span<const float>)>;

  struct Request {
    VoiceControls controls;
    uint64_t seed = 0;
    std::optional<Chunking> chunking;  // without it, there is one run of the model
    Clock::time_point dry_at;          // when a listener will have heard all that came before
    // If set, gets UtteranceAudio::id_starts() before any samples are given.
    std::function<void(std::vector<int64_t>)> id_starts;
  };

  // `meter` gets the time spent computing, and must outlive this.
  Synthesizer(std::shared_ptr<SpeechEngine> engine, SpeechMeter& meter);
  ~Synthesizer();
  Synthesizer(const Synthesizer&) = delete;
  Synthesizer& operator=(const Synthesizer&) = delete;

  // Throws Cancelled.
  void speak(const Utterance& utterance, const Request& request, const Sink& sink);

  const std::shared_ptr<SpeechEngine>& engine() const { return engine_; }
  const Voice& voice() const { return engine_->voice(); }
  const Model& model() const { return *loan_.model; }
  Quality quality() const { return loan_.quality; }
  Job& job() const { return loan_.runner->job(); }

  // In place of the engine's profiler.
  void set_trace(Trace* trace) { loan_.runner->set_trace(trace); }

 private:
  template <typename Work>
  auto timed(const char* name, const Work& work);

  void give_chunks(UtteranceAudio& audio, const Request& request, const Sink& sink);

  std::shared_ptr<SpeechEngine> engine_;
  SpeechEngine::Loan loan_;
  SpeechMeter& meter_;
  Trace steps_;  // for the profiler
};

}  // namespace linnet
