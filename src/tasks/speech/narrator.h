#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/speech/effect_rack.h"
#include "tasks/speech/phonemizer.h"
#include "tasks/speech/synthesizer.h"
#include "tasks/speech/text_options.h"
#include "tasks/speech/timekeeper.h"

namespace linnet {

// The engine of a voice that markup names. It throws to refuse the text, or gives null to have the
// speaker's own voice go on.
using VoiceResolver = std::function<std::shared_ptr<SpeechEngine>(const std::string& name)>;

// Loads voices with the options of `engine`, downloading them if need be. It takes only names,
// since a text should not have files opened. Kokoro's voices get the model of `engine` if that is
// one of them, and otherwise `kokoro_model`, as in a VoiceChoice.
VoiceResolver voices_by_name(std::shared_ptr<SpeechEngine> engine, std::string kokoro_model = {});

// How text should be read for a voice, with what is attached to it now.
TextOptions text_options_for(const SpeechEngine& engine, const SpeechOptions& speech,
                             std::shared_ptr<const Lexicon> lexicon);

// Speaks the passages of a text, in order, and tells when each word is said. For one thread at a
// time, but for cancel(), resume() and set_urgency().
class Narrator {
 public:
  struct Options {
    SpeechOptions speech;
    std::optional<Chunking> chunking;  // without it, each utterance is one run of the model
    TimingKinds timings;               // they do not change the samples
    VoiceResolver voices;              // without it, naming another voice is an error
    bool is_raw = false;               // the model's own samples: no gain, volume or clipping
  };

  // Only `audio` is required. What they throw passes through.
  struct Listener {
    std::function<void(std::span<const float>)> audio;  // at sample_rate(); valid during the call
    // In order of their starts, each before the audio that it starts in.
    std::function<void(const Timing&)> timing;
    std::function<void()> sentence_end;  // after its samples, and before the gap that follows
  };

  Narrator(std::shared_ptr<SpeechEngine> engine, Options options);

  // Forgets any unfinished text, as is needed after an exception. The next passage was ready to be
  // spoken at `ready`. A new narrator has begun a text already. It keeps the extensions of now.
  void begin_text(Clock::time_point ready = Clock::now());
  // Until the text's first samples, their delay is counted from `ready` instead.
  void set_ready(Clock::time_point ready);

  // An unfinished sentence may be held back for the next passage. These throw Cancelled.
  void speak(const Passage& passage, const Listener& listener);
  void end_text(const Listener& listener);

  // As a Job's.
  void cancel();
  void resume();
  void set_urgency(Urgency urgency);

  // Of this text so far. A text of pauses alone has samples but no sentences.
  int64_t samples() const { return text_.given; }
  int64_t sentences() const { return text_.sentences; }

  // How many samples of all texts were too loud, or not numbers.
  int64_t clipped() const { return clipped_; }
  int sample_rate() const { return engine_->voice().config.sample_rate; }
  Quality quality() const { return own_.synthesizer.quality(); }
  TextOptions text_options(std::shared_ptr<const Lexicon> lexicon) const;  // of this text
  SpeechMeter& meter() { return meter_; }

  // In place of the engine's profiler.
  void set_trace(Trace* trace);

 private:
  struct Reader {
    Reader(const std::shared_ptr<SpeechEngine>& engine, SpeechMeter& meter);

    Synthesizer synthesizer;
    Phonemizer phonemizer;
  };

  // Where the current text has got to.
  struct Progress {
    uint64_t utterances = 0;
    int64_t sentences = 0;
    int64_t given = 0;        // samples
    std::vector<float> held;  // those after them, which await the timing of a word
    double silence_owed = 0;
    bool is_in_sentence = false;
    bool is_cut = false;       // the sentence goes on, though the phonemizer has ended it
    bool has_paused = false;   // since the last utterance, which replaces the gap
    Clock::time_point dry_at;  // when a listener will have heard all that was given
    Clock::time_point ready;

    int64_t made() const { return given + std::ssize(held); }
  };

  Reader& reader() { return guest_ != nullptr ? *guest_ : own_; }
  void set_delivery(const Delivery& delivery);
  std::shared_ptr<SpeechEngine> engine_named(const std::string& name);
  void set_guest(const std::shared_ptr<SpeechEngine>& engine);
  void choose_voice(const Delivery& delivery);

  void cut(const Listener& listener);
  void end_sentence(const Listener& listener);
  void say_all(std::span<const Utterance> utterances, const Listener& listener);
  void say(const Utterance& utterance, std::optional<int64_t> unspoken, const Listener& listener);
  void synthesize(const Utterance& utterance, const Synthesizer::Request& request,
                  const Listener& listener);
  void report(std::optional<int64_t> unspoken, const Listener& listener);
  void add_silence(double seconds, const Listener& listener);
  void apply_gain_and_effects();
  void add_audio(std::span<const float> audio, const Listener& listener);
  void give(std::span<const float> samples, const Listener& listener);

  const std::shared_ptr<SpeechEngine> engine_;
  const Options options_;
  SpeechMeter meter_;
  Reader own_;
  std::map<std::string, std::shared_ptr<SpeechEngine>> engines_;  // that markup has named

  std::mutex mutex_;               // for changes to these three, and other threads' use of them
  std::unique_ptr<Reader> guest_;  // while another voice, or this one extended, speaks
  Urgency urgency_;
  std::atomic<bool> is_cancelled_ = false;

  Trace* trace_ = nullptr;
  SpeechEngine::Extensions extensions_;
  EffectRack effects_;
  Delivery delivery_;
  VoiceControls controls_;
  VoiceShape shape_;
  Progress text_;
  Timekeeper timekeeper_;
  std::vector<float> samples_;
  int64_t clipped_ = 0;
};

}  // namespace linnet
