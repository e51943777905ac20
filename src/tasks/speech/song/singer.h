#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tasks/speech/effect_rack.h"
#include "tasks/speech/song/melody.h"
#include "tasks/speech/song/pronouncer.h"
#include "tasks/speech/song/score.h"
#include "tasks/speech/synthesizer.h"

namespace linnet {

class Lexicon;

// Sings scores with any voice. For one thread at a time, but for cancel() and set_urgency().
class Singer {
 public:
  // The score's time 0 is this far into the sound, which leaves room for the first consonants.
  static constexpr double kLeadInSeconds = 0.15;
  static constexpr double kTailSeconds = 0.05;

  struct Options {
    SpeechOptions speech;  // its speed and pitch are not used: they belong in ScoreOptions
    SingingStyle style;
    std::shared_ptr<const Lexicon> lexicon;
  };

  // Gets the sound in order, in short pieces. What it throws passes through.
  using Sink = std::function<void(std::span<const float>)>;

  // It keeps the engine's extensions of now. The first singer of an engine compiles its model.
  Singer(std::shared_ptr<SpeechEngine> engine, Options options);

  // The score with its lyrics set to its notes. Throws if they do not fit.
  Score prepared(Score score) const;

  // Prepares the score too, so what is wrong with it is thrown before any sound. Throws Cancelled.
  void sing(const Score& written, const Sink& sink);

  void cancel();
  void set_urgency(Urgency urgency) { synthesizer_.job().set_urgency(urgency); }
  // In place of the engine's profiler.
  void set_trace(Trace* trace) { synthesizer_.set_trace(trace); }

  int sample_rate() const { return synthesizer_.voice().config.sample_rate; }
  int64_t clipped() const { return clipped_; }  // how many samples were too loud
  SpeechMeter& meter() { return meter_; }

 private:
  void perform(const Score& score, std::span<const SungSyllable> syllables, const Sink& sink);
  std::vector<float> finished(std::span<const float> audio, EffectRack& effects);

  const std::shared_ptr<SpeechEngine> engine_;
  const Options options_;
  SpeechMeter meter_;
  SpeechMeter model_meter_;  // kept apart, as the model's time is within a song's
  const SpeechEngine::Extensions extensions_;
  const VoiceExtensions::Active active_;
  Synthesizer synthesizer_;
  const Pronouncer pronouncer_;
  std::atomic<bool> is_cancelled_ = false;
  int64_t clipped_ = 0;
};

}  // namespace linnet
