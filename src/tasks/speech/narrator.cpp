#include "tasks/speech/narrator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "audio/pcm.h"
#include "audio/resampler.h"
#include "audio/voice_shaper.h"
#include "base/error.h"
#include "hub/kokoro.h"

namespace linnet {
namespace {

// A later utterance is computed while the one before it plays, so it can start with longer chunks.
// That does not depend on the clock, since where chunks are cut changes the last bits.
constexpr double kLaterFirstChunk = 8;

// How many of the voices that markup names stay loaded.
constexpr size_t kMaxGuests = 16;

// A shaped voice has other peaks than the model's, and is kept this far under full scale.
constexpr double kShapedCeiling = 0.98;

VoiceControls controls_of(const SpeechOptions& options, const VoiceConfig& config) {
  const double stretch = options.length_scale ? config.length_scale / *options.length_scale : 1;
  return {options.speed * stretch, options.noise_scale, options.noise_w, options.speaker};
}

TextOptions plain_options(const VoiceConfig& config, Quality quality,
                          std::shared_ptr<const Lexicon> lexicon) {
  return {config.language(), quality == Quality::kFast, std::move(lexicon)};
}

std::optional<int64_t> first_word_of(std::span<const Utterance> utterances) {
  for (const Utterance& utterance : utterances) {
    for (const Symbol& symbol : utterance.symbols) {
      if (symbol.word != kNoWord) return symbol.word;
    }
  }
  return std::nullopt;
}

bool names_a_file(const std::string& name) {
  std::error_code ignored;
  if (name.find_first_of("/:@") != std::string::npos || std::filesystem::exists(name, ignored))
    return true;
  return is_kokoro_blend(name) &&
         !std::ranges::all_of(parse_kokoro_blend(name), is_kokoro_name, &BlendPart::voice);
}

}  // namespace

VoiceResolver voices_by_name(std::shared_ptr<SpeechEngine> engine, std::string kokoro_model) {
  const Voice& own = engine->voice();
  if (own.config.family->traits().name == "kokoro") kokoro_model = own.model.string();
  return [engine = std::move(engine), model = std::move(kokoro_model)](const std::string& name) {
    if (names_a_file(name)) {
      fail(ErrorCode::kInvalidArgument,
           "the text asks for the voice '{}', but it may only name a voice, not a file", name);
    }
    return engine->with_voice(Voice::named(name, {.model = model}));
  };
}

TextOptions text_options_for(const SpeechEngine& engine, const SpeechOptions& speech,
                             std::shared_ptr<const Lexicon> lexicon) {
  return engine.extensions()->text_options(
      plain_options(engine.voice().config, engine.quality(), std::move(lexicon)),
      speech.occasion());
}

Narrator::Reader::Reader(const std::shared_ptr<SpeechEngine>& engine, SpeechMeter& meter)
    : synthesizer(engine, meter),
      phonemizer(engine->voice().config, engine->helper(), synthesizer.quality()) {}

Narrator::Narrator(std::shared_ptr<SpeechEngine> engine, Options options)
    : engine_(std::move(engine)),
      options_(std::move(options)),
      meter_(&engine_->meter()),
      own_(engine_, meter_),
      timekeeper_(options_.timings) {
  begin_text();
  check_controls(reader().synthesizer.voice(), controls_);
}

void Narrator::begin_text(Clock::time_point ready) {
  text_ = {.ready = ready};
  timekeeper_ = Timekeeper(options_.timings);
  extensions_ = engine_->extensions();
  effects_ = EffectRack(extensions_->attachments().all(), extensions_->plugins(), sample_rate());
  set_delivery({});
  own_.phonemizer.begin_text();
  reader().phonemizer.begin_text();
}

TextOptions Narrator::text_options(std::shared_ptr<const Lexicon> lexicon) const {
  return extensions_->text_options(
      plain_options(engine_->voice().config, quality(), std::move(lexicon)),
      options_.speech.occasion());
}

void Narrator::set_trace(Trace* trace) {
  trace_ = trace;
  own_.synthesizer.set_trace(trace);
  reader().synthesizer.set_trace(trace);
}

void Narrator::set_ready(Clock::time_point ready) { text_.ready = ready; }

void Narrator::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  own_.synthesizer.job().cancel();
  if (guest_ != nullptr) guest_->synthesizer.job().cancel();
}

void Narrator::resume() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = false;
  own_.synthesizer.job().resume();
  if (guest_ != nullptr) guest_->synthesizer.job().resume();
}

void Narrator::set_urgency(Urgency urgency) {
  const std::lock_guard lock(mutex_);
  urgency_ = urgency;
  own_.synthesizer.job().set_urgency(urgency);
  if (guest_ != nullptr) guest_->synthesizer.job().set_urgency(urgency);
}

void Narrator::set_guest(const std::shared_ptr<SpeechEngine>& engine) {
  if (engine == (guest_ != nullptr ? guest_->synthesizer.engine() : nullptr)) return;
  std::unique_ptr<Reader> guest;  // the old one is freed after the lock
  if (engine != nullptr) guest = std::make_unique<Reader>(engine, meter_);
  if (guest != nullptr && trace_ != nullptr) guest->synthesizer.set_trace(trace_);
  const std::lock_guard lock(mutex_);
  std::swap(guest_, guest);
  if (guest_ == nullptr) return;
  guest_->synthesizer.job().set_urgency(urgency_);
  if (is_cancelled_) guest_->synthesizer.job().cancel();
}

// Null for the narrator's own.
std::shared_ptr<SpeechEngine> Narrator::engine_named(const std::string& name) {
  if (const auto known = engines_.find(name); known != engines_.end()) return known->second;
  if (!options_.voices) {
    fail(ErrorCode::kInvalidArgument, "the text asks for the voice '{}', which is not offered",
         name);
  }
  std::shared_ptr<SpeechEngine> engine = options_.voices(name);
  if (engine == engine_) engine = nullptr;
  if (engines_.size() == kMaxGuests) engines_.erase(engines_.begin());
  return engines_[name] = engine;
}

// Sets the reader, its controls, its shape and the effects.
void Narrator::choose_voice(const Delivery& delivery) {
  Occasion occasion = extensions_->within(options_.speech.occasion(), delivery);
  std::shared_ptr<SpeechEngine> guest;
  SpeechEngine::Extensions extensions = extensions_;
  const bool names_voice = !delivery.voice.empty() && !extensions_->has_speaker(delivery.voice);
  if (names_voice) guest = engine_named(delivery.voice);
  if (names_voice && guest == nullptr) {
    occasion = extensions_->within(options_.speech.occasion(), {.language = delivery.language});
  }
  // The effects are those of the text's own voice, whoever speaks.
  effects_.set_active(extensions_->active(occasion));
  if (guest != nullptr) {
    extensions = guest->extensions();
    const bool is_added = extensions->added_speakers().contains(delivery.voice);
    occasion = {.language = delivery.language, .speaker_name = is_added ? delivery.voice : ""};
  }
  const VoiceExtensions::Active active = extensions->active(occasion);
  const auto extended = (guest != nullptr ? guest : engine_)->extended(extensions, active);
  set_guest(extended != nullptr ? extended : guest);

  const VoiceConfig& config = reader().synthesizer.voice().config;
  controls_ = controls_of(options_.speech, config);
  controls_.speaker = extensions->speaker_in(config, occasion);
  if (const double factor = delivery.speed * VoiceExtensions::speed_of(active); factor != 1) {
    controls_.speed = std::clamp(controls_.speed * factor, 1 / VoiceConfig::kMaxStretch,
                                 VoiceConfig::kMaxStretch);
  }
  const VoiceShape asked = {.pitch = options_.speech.pitch, .formant = options_.speech.formant};
  shape_ = VoiceExtensions::shape_of(active).then(asked).then(delivery.shape);
}

void Narrator::set_delivery(const Delivery& delivery) {
  choose_voice(delivery);
  const Synthesizer& synthesizer = reader().synthesizer;
  check_controls(synthesizer.voice(), {.speed = controls_.speed});
  if (options_.timings.any())
    require_durations(synthesizer.voice(), synthesizer.model(), kGiveTimestamps);
  delivery_ = delivery;
}

void Narrator::speak(const Passage& passage, const Listener& listener) {
  if (is_cancelled_) throw Cancelled();
  const bool changes = !passage.text.empty() && passage.delivery != delivery_;
  if (changes || passage.pause_before) cut(listener);
  if (changes) set_delivery(passage.delivery);
  if (passage.pause_before) {
    text_.has_paused = true;
    add_silence(*passage.pause_before, listener);
  }
  std::optional<int64_t> first_word;
  if (options_.timings.any()) first_word = timekeeper_.add(passage);
  reader().phonemizer.set_speed(controls_.speed);
  say_all(reader().phonemizer.add(passage, first_word), listener);
  if (passage.ends_sentence) end_sentence(listener);
}

void Narrator::end_text(const Listener& listener) {
  cut(listener);
  end_sentence(listener);
  if (text_.utterances == 0) return;
  add_silence(static_cast<double>(effects_.tail()) / sample_rate(), listener);
}

// Speaks what there is of the sentence.
void Narrator::cut(const Listener& listener) {
  say_all(reader().phonemizer.flush(), listener);
  text_.is_cut = text_.is_in_sentence;
}

void Narrator::end_sentence(const Listener& listener) {
  text_.is_cut = false;
  if (std::exchange(text_.is_in_sentence, false) && listener.sentence_end) listener.sentence_end();
}

void Narrator::say_all(std::span<const Utterance> utterances, const Listener& listener) {
  const std::optional<int64_t> pending = reader().phonemizer.pending_word();
  for (size_t index = 0; index < utterances.size(); ++index) {
    const std::optional<int64_t> later = first_word_of(utterances.subspan(index + 1));
    say(utterances[index], later ? later : pending, listener);
  }
  report(pending, listener);
}

// `unspoken` is the first word that has sounds after this utterance.
void Narrator::say(const Utterance& utterance, std::optional<int64_t> unspoken,
                   const Listener& listener) {
  if (!std::exchange(text_.is_cut, false) && utterance.starts_sentence) end_sentence(listener);
  if (!std::exchange(text_.is_in_sentence, true) && text_.sentences++ > 0) {
    text_.silence_owed += options_.speech.sentence_silence;
  }
  const double owed = std::exchange(text_.silence_owed, utterance.silence_after);
  if (!std::exchange(text_.has_paused, false)) add_silence(owed, listener);

  Synthesizer& synthesizer = reader().synthesizer;
  const int64_t rate = synthesizer.voice().config.sample_rate;
  Synthesizer::Request request = {controls_,
                                  seed_of_utterance(options_.speech.seed, text_.utterances),
                                  options_.chunking, text_.dry_at};
  if (request.chunking && text_.utterances > 0) request.chunking->first *= kLaterFirstChunk;
  if (options_.timings.any()) {
    request.id_starts = [&](std::vector<int64_t> starts) {
      for (int64_t& start : starts) start = text_.made() + start * sample_rate() / rate;
      timekeeper_.place(utterance, starts);
      report(unspoken, listener);
    };
  }

  synthesize(utterance, request, listener);
  ++text_.utterances;
  // Whoever treats each sentence by itself needs its silences inside it.
  if (options_.is_raw) add_silence(std::exchange(text_.silence_owed, 0), listener);
}

// Through any shaping, and to the narrator's own rate.
void Narrator::synthesize(const Utterance& utterance, const Synthesizer::Request& request,
                          const Listener& listener) {
  const VoiceConfig& config = reader().synthesizer.voice().config;
  Resampler resampler(config.sample_rate, sample_rate());
  std::vector<float> resampled;
  const auto pass_on = [&](std::span<const float> audio) {
    resampler.process(audio, resampled);
    add_audio(resampled, listener);
    resampled.clear();
  };
  if (shape_ == VoiceShape()) {
    reader().synthesizer.speak(utterance, request, pass_on);
  } else {
    Job& job = reader().synthesizer.job();
    VoiceShaper shaper(config.sample_rate, shape_, kShapedCeiling / config.family->traits().gain,
                       job.pool());
    std::vector<float> shaped;
    const auto pass_on_shaped = [&](const auto& shape) {
      const Clock::time_point start = Clock::now();
      {
        const Job::Turn turn(job);
        shape();
      }
      meter_.add({.compute_seconds = std::chrono::duration<double>(Clock::now() - start).count()});
      pass_on(std::exchange(shaped, {}));
    };
    reader().synthesizer.speak(utterance, request, [&](std::span<const float> audio) {
      pass_on_shaped([&] { shaper.add(audio, shaped); });
    });
    pass_on_shaped([&] { shaper.finish(shaped); });
  }
  resampler.finish(resampled);
  add_audio(resampled, listener);
}

void Narrator::report(std::optional<int64_t> unspoken, const Listener& listener) {
  if (!options_.timings.any()) return;
  for (const Timing& timing : timekeeper_.take(unspoken, text_.given)) {
    if (listener.timing) listener.timing(timing);
  }
  const std::optional<int64_t> open = timekeeper_.open_since();
  if (!open || *open >= text_.made()) give(std::exchange(text_.held, {}), listener);
}

void Narrator::add_silence(double seconds, const Listener& listener) {
  const double chunk = options_.chunking.value_or(Chunking()).longest;
  const int64_t longest = std::max<int64_t>(std::llround(chunk * sample_rate()), 1);
  for (int64_t left = std::llround(seconds * sample_rate()); left > 0; left -= longest) {
    add_audio(std::vector<float>(std::min(left, longest)), listener);
  }
}

void Narrator::apply_gain_and_effects() {
  const double own = reader().synthesizer.voice().config.family->traits().gain;
  auto gain = static_cast<float>(own * options_.speech.volume * delivery_.volume);
  // The listener's volume comes last, so that it does not change how a compressor sounds.
  if (!effects_.empty()) {
    for (float& sample : samples_) sample *= static_cast<float>(own * delivery_.volume);
    effects_.process(samples_);
    gain = static_cast<float>(options_.speech.volume);
  }
  clipped_ += amplify(samples_, gain);
}

void Narrator::add_audio(std::span<const float> audio, const Listener& listener) {
  samples_.assign(audio.begin(), audio.end());
  if (!options_.is_raw) apply_gain_and_effects();
  // A word's timing has its end, and yet goes before its start.
  const std::optional<int64_t> open = timekeeper_.open_since();
  const int64_t count = std::ssize(samples_);
  const int64_t free = open ? std::clamp<int64_t>(*open - text_.made(), 0, count) : count;
  text_.held.insert(text_.held.end(), samples_.begin() + free, samples_.end());
  give(std::span(samples_).first(free), listener);
}

void Narrator::give(std::span<const float> samples, const Listener& listener) {
  if (samples.empty()) return;
  if (is_cancelled_) throw Cancelled();
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double> length(static_cast<double>(samples.size()) / sample_rate());
  SpeechStatistics more = {.audio_seconds = length.count()};
  if (text_.given == 0) {
    more.texts = 1;
    more.first_audio_seconds = std::chrono::duration<double>(now - text_.ready).count();
  }
  meter_.add(more);
  text_.given += std::ssize(samples);
  text_.dry_at = std::max(text_.dry_at, now) + std::chrono::duration_cast<Clock::duration>(length);
  listener.audio(samples);
}

}  // namespace linnet
