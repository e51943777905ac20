#include <algorithm>

#include "api/arguments.h"
#include "api/engines.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/models.h"
#include "api/profilers.h"
#include "api/schedulers.h"
#include "api/tensors.h"
#include "audio/voice_shape.h"
#include "base/log.h"
#include "base/memory_limit.h"
#include "base/unicode.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/ssml.h"
#include "tasks/speech/text_queue.h"

namespace linnet::api {
namespace {

struct EngineObject : SpeechEngine {
  using Handle = linnet_engine;
  static constexpr std::string_view kKind = "engine";

  using SpeechEngine::SpeechEngine;
};

struct LexiconObject : Lexicon {
  using Handle = linnet_lexicon;
  static constexpr std::string_view kKind = "lexicon";

  explicit LexiconObject(Lexicon lexicon) : Lexicon(std::move(lexicon)) {}
};

struct TranscriptObject {
  using Handle = linnet_transcript;
  static constexpr std::string_view kKind = "transcript";

  void add(const Passage& passage) {
    const bool is_in_line = !text.empty() && !text.ends_with('\n');
    if (!passage.text.empty()) text += (is_in_line ? " " : "") + to_utf8(passage.text);
    if (passage.ends_sentence && (is_in_line || !passage.text.empty())) text += '\n';
  }

  std::string text;
  std::vector<Timing> timings;
  int sample_rate = 0;
};

Quality quality_of(linnet_quality quality) {
  if (quality < LINNET_QUALITY_FAST || quality > LINNET_QUALITY_HIGH) {
    fail(ErrorCode::kInvalidArgument, "{} is not a linnet_quality", static_cast<int>(quality));
  }
  return static_cast<Quality>(quality - LINNET_QUALITY_FAST);
}

SpeechEngine::Options engine_settings(const linnet_engine_options* options) {
  const auto given = read_options(options, linnet_engine_options LINNET_ENGINE_OPTIONS_INIT);
  ModelSettings model = model_settings(given.model);
  return {std::move(model.engine), quality_of(given.quality), std::move(model.allocator),
          profiler_of(given.profiler)};
}

std::optional<double> noise_of(double value, const char* name) {
  if (value == LINNET_VOICE_DEFAULT) return std::nullopt;
  return within(value, 0, VoiceConfig::kMaxNoise, name);
}

struct WholeText {
  std::string_view text;
  linnet_text_format format = LINNET_TEXT_PLAIN;
  TimingKinds timings;
};

// `transcript` may be null.
linnet_tensor* synthesize(const linnet_engine* handle, const WholeText& whole,
                          const linnet_speech_options* options, TranscriptObject* transcript) {
  const std::shared_ptr<SpeechEngine> engine = engine_of(handle);
  const SpeechSettings settings = speech_settings(options, *engine);
  Narrator narrator(engine, {settings.speech, std::nullopt, whole.timings, voices_by_name(engine)});
  narrator.set_urgency({settings.priority});
  TextQueue text = read_text(whole.text, whole.format, narrator.text_options(settings.lexicon));

  std::vector<float> sound;
  const auto add_audio = [&](std::span<const float> more) { append_sound(sound, more); };
  const Narrator::Listener listener = {.audio = add_audio, .timing = [&](const Timing& timing) {
                                         transcript->timings.push_back(timing);
                                       }};
  while (const std::optional<Passage> passage = text.take().passage) {
    if (transcript != nullptr) transcript->add(*passage);
    narrator.speak(*passage, listener);
  }
  narrator.end_text(listener);
  if (sound.empty()) fail(ErrorCode::kInvalidArgument, "{}", kNothingToSpeak);
  if (transcript != nullptr) transcript->sample_rate = narrator.sample_rate();
  return new_tensor_copy({DType::kF32, {std::ssize(sound), 1}, sound.data()});
}

}  // namespace

std::shared_ptr<SpeechEngine> engine_of(const linnet_engine* engine) {
  return lookup<EngineObject>(engine);
}

double within(double value, double least, double most, const char* name) {
  if (value >= least && value <= most) return value;
  fail(ErrorCode::kInvalidArgument, "'{}' must be from {} to {}, not {}", name, least, most, value);
}

// A few kilobytes of SSML can ask for gigabytes of silence.
void append_sound(std::vector<float>& sound, std::span<const float> more) {
  if (sound.size() + more.size() > sound.capacity()) {
    check_memory_for(2 * (sound.size() + more.size()) * sizeof(float));
  }
  sound.insert(sound.end(), more.begin(), more.end());
}

SpeechSettings speech_settings(const linnet_speech_options* options, const SpeechEngine& engine) {
  constexpr double kStretch = VoiceConfig::kMaxStretch;
  const auto given = read_options(options, linnet_speech_options LINNET_SPEECH_OPTIONS_INIT);
  SpeechOptions speech = {
      .speed = within(given.speed, 1 / kStretch, kStretch, "speed"),
      .volume = within(given.volume, 0, SpeechOptions::kMaxVolume, "volume"),
      .sentence_silence =
          within(given.sentence_silence, 0, VoiceConfig::kMaxSilenceSeconds, "sentence_silence"),
      .noise_scale = noise_of(given.noise_scale, "noise_scale"),
      .noise_w = noise_of(given.noise_w, "noise_w"),
      .seed = given.seed,
      .pitch = within(given.pitch, -VoiceShape::kMaxPitch, VoiceShape::kMaxPitch, "pitch"),
      .formant =
          within(given.formant, -VoiceShape::kMaxFormant, VoiceShape::kMaxFormant, "formant")};
  if (given.speaker != nullptr) speech.choose_speaker(*engine.extensions(), given.speaker);
  return {speech, urgency_of(given.priority, LINNET_FOREVER).priority,
          lookup_optional<LexiconObject>(given.lexicon)};
}

TimingKinds timing_kinds(uint64_t kinds, const char* name) {
  constexpr uint64_t kAll = LINNET_TIMING_WORD | LINNET_TIMING_PHONEME | LINNET_TIMING_MARK;
  if ((kinds & ~kAll) != 0) {
    fail(ErrorCode::kInvalidArgument, "'{}' is {}, which is not made of linnet_timing_kinds", name,
         kinds);
  }
  return {.words = (kinds & LINNET_TIMING_WORD) != 0,
          .phonemes = (kinds & LINNET_TIMING_PHONEME) != 0,
          .marks = (kinds & LINNET_TIMING_MARK) != 0};
}

linnet_timing to_api(const Timing& timing, int sample_rate) {
  return {.struct_size = sizeof(linnet_timing),
          .text = timing.text.c_str(),
          .punctuated = timing.punctuated.c_str(),
          .start = timing.start,
          .end = timing.end,
          .start_seconds = static_cast<double>(timing.start) / sample_rate,
          .end_seconds = static_cast<double>(timing.end) / sample_rate,
          .byte_start = timing.source.begin.bytes,
          .byte_end = timing.source.end.bytes,
          .character_start = timing.source.begin.characters,
          .character_end = timing.source.end.characters,
          .kind = static_cast<linnet_timing_kind>(1 << static_cast<int>(timing.kind)),
          .ends_sentence = timing.ends_sentence ? 1 : 0};
}

std::vector<Passage> passages_of_ssml(std::string_view ssml, const TextOptions& options) {
  Ssml document = read_ssml(ssml, options);
  for (const std::string& warning : document.warnings) warn(warning);
  return std::move(document.passages);
}

TextQueue read_text(std::string_view text, linnet_text_format format, const TextOptions& options) {
  TextQueue queue(options);
  if (format == LINNET_TEXT_PLAIN) {
    queue.write(text);
  } else if (format == LINNET_TEXT_SSML) {
    queue.write_passages(passages_of_ssml(text, options));
  } else if (format == LINNET_TEXT_PHONEMES) {
    queue.write_phonemes(text);
  } else {
    fail(ErrorCode::kInvalidArgument, "{} is not a linnet_text_format", static_cast<int>(format));
  }
  if (!queue.end_text()) fail(ErrorCode::kInvalidArgument, "{}", kCutCharacter);
  return queue;
}

linnet_speech_statistics to_api(const SpeechStatistics& statistics, const SpeechEngine& engine) {
  const MemoryStatistics memory = engine.allocator()->counter().statistics();
  const double audio = statistics.audio_seconds;
  return {.texts = static_cast<uint64_t>(statistics.texts),
          .first_audio_ms = 1000 * statistics.first_audio_seconds,
          .audio_seconds = audio,
          .compute_seconds = statistics.compute_seconds,
          .real_time_factor = audio > 0 ? statistics.compute_seconds / audio : 0,
          .underruns = static_cast<uint64_t>(statistics.underruns),
          .memory_bytes = static_cast<uint64_t>(memory.bytes_in_use),
          .peak_memory_bytes = static_cast<uint64_t>(memory.peak_bytes)};
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_engine_load(const char* voice, const linnet_engine_options* options,
                                 linnet_engine** engine) {
  return guarded(__func__, [&] {
    auto& result = result_argument(engine, "engine");
    SpeechEngine::Options settings = engine_settings(options);
    Voice opened = Voice::named(voice != nullptr ? voice : kDefaultVoice);
    result = publish(std::make_shared<EngineObject>(std::move(opened), std::move(settings)));
  });
}

linnet_status linnet_engine_load_memory(const void* model, size_t bytes, const char* config,
                                        const linnet_engine_options* options,
                                        linnet_engine** engine) {
  return guarded(__func__, [&] {
    auto& result = result_argument(engine, "engine");
    SpeechEngine::Options settings = engine_settings(options);
    Voice opened =
        Voice::from_memory(array_argument(static_cast<const std::byte*>(model), bytes, "model"),
                           config != nullptr ? config : "");
    result = publish(std::make_shared<EngineObject>(std::move(opened), std::move(settings)));
  });
}

linnet_status linnet_engine_destroy(linnet_engine* engine) {
  return guarded(__func__, [&] { retire<EngineObject>(engine); });
}

linnet_status linnet_engine_get_info(const linnet_engine* engine, linnet_engine_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    const std::shared_ptr<const Model> model = found->model();
    const VoiceConfig& config = found->voice().config;
    result.set({.device = static_device_name(model->device()),
                .sample_rate = config.sample_rate,
                .threads = model->threads(),
                .speaker_count = static_cast<int32_t>(config.speakers),
                .quality = static_cast<linnet_quality>(static_cast<int>(found->quality()) +
                                                       LINNET_QUALITY_FAST)});
  });
}

linnet_status linnet_engine_get_speaker_name(const linnet_engine* engine, int32_t speaker,
                                             const char** name) {
  return guarded(__func__, [&] {
    auto& result = result_argument(name, "name");
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    const VoiceConfig& config = found->voice().config;
    within(speaker, 0, static_cast<double>(config.speakers - 1), "speaker");
    const auto named = std::ranges::find_if(
        config.speaker_ids, [&](const auto& entry) { return entry.second == speaker; });
    result = named != config.speaker_ids.end() ? named->first.c_str() : "";
  });
}

linnet_status linnet_engine_set_quality(linnet_engine* engine, linnet_quality quality) {
  return guarded(__func__, [&] { engine_of(engine)->set_quality(quality_of(quality)); });
}

linnet_status linnet_engine_set_device(linnet_engine* engine, const char* device) {
  return guarded(__func__, [&] { engine_of(engine)->set_device(required(device, "device")); });
}

linnet_status linnet_engine_synthesize(linnet_engine* engine, const char* text,
                                       const linnet_speech_options* options,
                                       linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    result = synthesize(engine, {text_argument(text, "text")}, options, nullptr);
  });
}

linnet_status linnet_engine_synthesize_phonemes(linnet_engine* engine, const char* phonemes,
                                                const linnet_speech_options* options,
                                                linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    result = synthesize(engine, {text_argument(phonemes, "phonemes"), LINNET_TEXT_PHONEMES},
                        options, nullptr);
  });
}

linnet_status linnet_engine_synthesize_ssml(linnet_engine* engine, const char* ssml,
                                            const linnet_speech_options* options,
                                            linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    result = synthesize(engine, {text_argument(ssml, "ssml"), LINNET_TEXT_SSML}, options, nullptr);
  });
}

linnet_status linnet_engine_synthesize_timed(linnet_engine* engine, const char* text,
                                             linnet_text_format format, uint64_t kinds,
                                             const linnet_speech_options* options,
                                             linnet_tensor** sound,
                                             linnet_transcript** transcript) {
  return guarded(__func__, [&] {
    auto& sound_result = result_argument(sound, "sound");
    auto& transcript_result = result_argument(transcript, "transcript");
    const WholeText whole = {text_argument(text, "text"), format, timing_kinds(kinds, "kinds")};
    const auto object = std::make_shared<TranscriptObject>();
    std::unique_ptr<linnet_tensor, decltype(&linnet_tensor_destroy)> made(
        synthesize(engine, whole, options, object.get()), linnet_tensor_destroy);
    transcript_result = publish(object);
    sound_result = made.release();
  });
}

linnet_status linnet_engine_preview(linnet_engine* engine, const char* text,
                                    linnet_text_format format, const linnet_speech_options* options,
                                    linnet_transcript** transcript) {
  return guarded(__func__, [&] {
    auto& result = result_argument(transcript, "transcript");
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    const SpeechSettings settings = speech_settings(options, *found);
    TextQueue queue = read_text(text_argument(text, "text"), format,
                                text_options_for(*found, settings.speech, settings.lexicon));
    const auto object = std::make_shared<TranscriptObject>();
    while (const std::optional<Passage> passage = queue.take().passage) object->add(*passage);
    result = publish(object);
  });
}

linnet_status linnet_transcript_get_text(const linnet_transcript* transcript, const char** text) {
  return guarded(__func__, [&] {
    auto& result = result_argument(text, "text");
    result = lookup<TranscriptObject>(transcript)->text.c_str();
  });
}

linnet_status linnet_transcript_get_timing_count(const linnet_transcript* transcript,
                                                 size_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = lookup<TranscriptObject>(transcript)->timings.size();
  });
}

linnet_status linnet_transcript_get_timing(const linnet_transcript* transcript, size_t index,
                                           linnet_timing* timing) {
  return guarded(__func__, [&] {
    const StructResult result(timing, "timing");
    const std::shared_ptr<TranscriptObject> found = lookup<TranscriptObject>(transcript);
    check_index(index, found->timings.size(), "timings");
    result.set(to_api(found->timings[index], found->sample_rate));
  });
}

linnet_status linnet_transcript_destroy(linnet_transcript* transcript) {
  return guarded(__func__, [&] { retire<TranscriptObject>(transcript); });
}

linnet_status linnet_lexicon_load(const char* path, linnet_lexicon** lexicon) {
  return guarded(__func__, [&] {
    auto& result = result_argument(lexicon, "lexicon");
    result = publish(std::make_shared<LexiconObject>(Lexicon::load(text_argument(path, "path"))));
  });
}

linnet_status linnet_lexicon_parse(const char* text, linnet_lexicon** lexicon) {
  return guarded(__func__, [&] {
    auto& result = result_argument(lexicon, "lexicon");
    result = publish(std::make_shared<LexiconObject>(Lexicon::parse(text_argument(text, "text"))));
  });
}

linnet_status linnet_lexicon_destroy(linnet_lexicon* lexicon) {
  return guarded(__func__, [&] { retire<LexiconObject>(lexicon); });
}

linnet_status linnet_engine_get_statistics(const linnet_engine* engine,
                                           linnet_speech_statistics* statistics) {
  return guarded(__func__, [&] {
    const StructResult result(statistics, "statistics");
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    result.set(to_api(found->meter().total(), *found));
  });
}

linnet_status linnet_engine_reset_statistics(linnet_engine* engine) {
  return guarded(__func__, [&] {
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    found->meter().reset();
    found->allocator()->counter().reset_peak();
  });
}
