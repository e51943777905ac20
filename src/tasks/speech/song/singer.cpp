#include "tasks/speech/song/singer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "tasks/speech/effect_rack.h"
#include "tasks/speech/song/diction.h"
#include "tasks/speech/song/vocal_line.h"

namespace linnet {
namespace {

constexpr float kCeiling = 0.9F;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::shared_ptr<SpeechEngine> as_extended(const std::shared_ptr<SpeechEngine>& engine,
                                          const SpeechEngine::Extensions& extensions,
                                          const VoiceExtensions::Active& active) {
  const std::shared_ptr<SpeechEngine> extended = engine->extended(extensions, active);
  return extended != nullptr ? extended : engine;
}

}  // namespace

class Singer::Performance {
 public:
  Performance(std::shared_ptr<SpeechEngine> given, Options settings)
      : engine(std::move(given)),
        options(std::move(settings)),
        meter(&engine->meter()),
        extensions_(engine->extensions()),
        active_(extensions_->active(options.speech.occasion())),
        synthesizer(as_extended(engine, extensions_, active_)->stretchable(), model_meter_),
        pronouncer(synthesizer.engine(),
                   extensions_->text_options(
                       {.language = engine->voice().config.language(), .lexicon = options.lexicon},
                       options.speech.occasion())) {
    require_durations(synthesizer.voice(), synthesizer.model());
    check_controls(synthesizer.voice(),
                   {.noise_scale = options.speech.noise_scale, .noise_w = options.speech.noise_w});
  }

  int sample_rate() const { return synthesizer.voice().config.sample_rate; }

  void sing(const Score& score, const Sink& sink) {
    const Clock::time_point start = Clock::now();
    const std::vector<SungSyllable> syllables = pronouncer.syllables(score);
    EffectRack effects(extensions_->attachments().all(), extensions_->plugins(), sample_rate());
    effects.set_active(active_);
    SpeechStatistics statistics = {.texts = 1};
    double listening = 0;  // seconds in the sink
    const auto give = [&](std::span<const float> audio) {
      if (is_cancelled) throw Cancelled();
      const std::vector<float> samples = finished(audio, effects);
      if (statistics.audio_seconds == 0) statistics.first_audio_seconds = seconds_since(start);
      statistics.audio_seconds += static_cast<double>(samples.size()) / sample_rate();
      const Clock::time_point given = Clock::now();
      if (!samples.empty()) sink(samples);
      listening += seconds_since(given);
    };

    const VoiceShape shape =
        VoiceExtensions::shape_of(active_).then({.formant = options.speech.formant});
    VocalLine line(Melody(score.notes, options.style), sample_rate(), {shape.formant, kCeiling},
                   -kLeadInSeconds, give);
    Diction diction(synthesizer, controls(), options.speech.seed);
    for (std::span<const SungSyllable> rest = syllables; !rest.empty();) {
      const std::span<const SungSyllable> phrase = rest.first(phrase_length(rest));
      rest = rest.subspan(phrase.size());
      std::vector<SpokenSyllable> spoken = diction.say(phrase);
      for (size_t index = 0; index < phrase.size(); ++index) {
        line.add(std::move(spoken[index]), phrase[index].start, phrase[index].end);
      }
    }
    line.finish(score.seconds + kTailSeconds);
    give(std::vector<float>(effects.tail()));
    statistics.compute_seconds = seconds_since(start) - listening;
    meter.add(statistics);
  }

  const std::shared_ptr<SpeechEngine> engine;
  const Options options;
  SpeechMeter meter;

 private:
  VoiceControls controls() const {
    const SpeechOptions& speech = options.speech;
    return {.noise_scale = speech.noise_scale.value_or(0.3),
            .noise_w = speech.noise_w.value_or(0.0),
            .speaker = extensions_->speaker_in(synthesizer.voice().config, speech.occasion())};
  }

  std::vector<float> finished(std::span<const float> audio, EffectRack& effects) {
    std::vector<float> samples(audio.begin(), audio.end());
    effects.process(samples);
    for (float& sample : samples) {
      const auto scaled = static_cast<float>(sample * options.speech.volume);
      sample = std::isnan(scaled) ? 0 : std::clamp(scaled, -1.0F, 1.0F);
      clipped += sample != scaled ? 1 : 0;
    }
    return samples;
  }

  const SpeechEngine::Extensions extensions_;
  const VoiceExtensions::Active active_;
  SpeechMeter model_meter_;  // the model's time is part of a song's

 public:
  Synthesizer synthesizer;
  const Pronouncer pronouncer;
  std::atomic<bool> is_cancelled = false;
  int64_t clipped = 0;
};

Singer::Singer(std::shared_ptr<SpeechEngine> engine, Options options)
    : performance_(std::make_unique<Performance>(std::move(engine), std::move(options))) {}

Singer::~Singer() = default;

Score Singer::prepared(Score score) const {
  set_lyrics(score, [&](std::span<const std::string> words) {
    return performance_->pronouncer.count_syllables(words);
  });
  return score;
}

void Singer::sing(const Score& score, const Sink& sink) {
  performance_->sing(prepared(score), sink);
}

void Singer::cancel() {
  performance_->is_cancelled = true;
  performance_->synthesizer.job().cancel();
}

void Singer::set_urgency(Urgency urgency) { performance_->synthesizer.job().set_urgency(urgency); }

void Singer::set_trace(Trace* trace) { performance_->synthesizer.set_trace(trace); }

int Singer::sample_rate() const { return performance_->sample_rate(); }

int64_t Singer::clipped() const { return performance_->clipped; }

SpeechMeter& Singer::meter() { return performance_->meter; }

}  // namespace linnet
