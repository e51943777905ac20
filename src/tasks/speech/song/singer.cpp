#include "tasks/speech/song/singer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "audio/pcm.h"
#include "tasks/speech/song/diction.h"
#include "tasks/speech/song/vocal_line.h"

namespace linnet {
namespace {

constexpr float kCeiling = 0.9F;

// A held vowel is better steady, and the rhythm is the score's.
constexpr double kNoiseScale = 0.3;
constexpr double kNoiseW = 0;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::shared_ptr<SpeechEngine> singing_engine(SpeechEngine& engine,
                                             const SpeechEngine::Extensions& extensions,
                                             const VoiceExtensions::Active& active) {
  const std::shared_ptr<SpeechEngine> extended = engine.extended(extensions, active);
  return (extended != nullptr ? *extended : engine).stretchable();
}

}  // namespace

Singer::Singer(std::shared_ptr<SpeechEngine> engine, Options options)
    : engine_(std::move(engine)),
      options_(std::move(options)),
      meter_(&engine_->meter()),
      extensions_(engine_->extensions()),
      active_(extensions_->active(options_.speech.occasion())),
      synthesizer_(singing_engine(*engine_, extensions_, active_), model_meter_),
      pronouncer_(synthesizer_.engine(),
                  extensions_->text_options(
                      {.language = engine_->voice().config.language(), .lexicon = options_.lexicon},
                      options_.speech.occasion())) {
  require_durations(synthesizer_.voice(), synthesizer_.model(), "sing");
  check_controls(synthesizer_.voice(),
                 {.noise_scale = options_.speech.noise_scale, .noise_w = options_.speech.noise_w});
}

Score Singer::prepared(Score score) const {
  set_lyrics(score, [&](std::span<const std::string> words) {
    return pronouncer_.count_syllables(words);
  });
  return score;
}

void Singer::sing(const Score& written, const Sink& sink) {
  const Clock::time_point start = Clock::now();
  const Score score = prepared(written);
  const std::vector<SungSyllable> syllables = pronouncer_.syllables(score);
  EffectRack effects(extensions_->attachments().all(), extensions_->plugins(), sample_rate());
  effects.set_active(active_);
  SpeechStatistics statistics = {.texts = 1};
  const Sink give = [&](std::span<const float> audio) {
    if (is_cancelled_) throw Cancelled();
    if (audio.empty()) return;
    const std::vector<float> samples = finished(audio, effects);
    if (statistics.audio_seconds == 0) statistics.first_audio_seconds = seconds_since(start);
    statistics.audio_seconds += static_cast<double>(samples.size()) / sample_rate();
    const Clock::time_point given = Clock::now();
    sink(samples);
    statistics.compute_seconds -= seconds_since(given);
  };
  perform(score, syllables, give);
  give(std::vector<float>(effects.tail()));
  statistics.compute_seconds += seconds_since(start);
  meter_.add(statistics);
}

void Singer::perform(const Score& score, std::span<const SungSyllable> syllables,
                     const Sink& sink) {
  const SpeechOptions& speech = options_.speech;
  const VoiceControls controls = {
      .noise_scale = speech.noise_scale.value_or(kNoiseScale),
      .noise_w = speech.noise_w.value_or(kNoiseW),
      .speaker = extensions_->speaker_in(synthesizer_.voice().config, speech.occasion())};
  Diction diction(synthesizer_, controls, speech.seed);
  const VoiceShape shape = VoiceExtensions::shape_of(active_).then({.formant = speech.formant});
  VocalLine line(Melody(score.notes, options_.style), sample_rate(), {shape.formant, kCeiling},
                 -kLeadInSeconds, synthesizer_.job(), sink);
  while (!syllables.empty()) {
    const std::span<const SungSyllable> phrase = syllables.first(phrase_length(syllables));
    syllables = syllables.subspan(phrase.size());
    std::vector<SpokenSyllable> spoken = diction.say(phrase);
    for (size_t index = 0; index < phrase.size(); ++index) {
      line.add(std::move(spoken[index]), phrase[index].notes);
    }
  }
  line.finish(score.seconds + kTailSeconds);
}

std::vector<float> Singer::finished(std::span<const float> audio, EffectRack& effects) {
  std::vector<float> samples(audio.begin(), audio.end());
  effects.process(samples);
  clipped_ += amplify(samples, static_cast<float>(options_.speech.volume));
  return samples;
}

void Singer::cancel() {
  is_cancelled_ = true;
  synthesizer_.job().cancel();
}

}  // namespace linnet
