#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "tasks/speech/song/melody.h"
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

  // Gets the sound in order, a phrase or less at a time. What it throws passes through.
  using Sink = std::function<void(std::span<const float>)>;

  // It keeps the engine's extensions of now. The first singer of an engine compiles its model.
  Singer(std::shared_ptr<SpeechEngine> engine, Options options);
  ~Singer();

  // The score with its lyrics set to its notes. Throws if they do not fit.
  Score prepared(Score score) const;

  // Prepares the score too, so what is wrong with it is thrown before any sound. Throws Cancelled.
  void sing(const Score& score, const Sink& sink);

  void cancel();
  void set_urgency(Urgency urgency);
  void set_trace(Trace* trace);  // in place of the engine's profiler

  int sample_rate() const;
  int64_t clipped() const;  // how many samples were too loud
  SpeechMeter& meter();

 private:
  class Performance;
  std::unique_ptr<Performance> performance_;
};

}  // namespace linnet
