#include <algorithm>

#include "api/arguments.h"
#include "api/engines.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/models.h"
#include "api/profilers.h"
#include "api/schedulers.h"
#include "api/tensors.h"
#include "tasks/speech/text_queue.h"

namespace linnet::api {
namespace {

struct EngineObject : SpeechEngine {
  using Handle = linnet_engine;
  static constexpr std::string_view kKind = "engine";

  using SpeechEngine::SpeechEngine;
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

linnet_tensor* synthesize(const linnet_engine* handle, const linnet_speech_options* options,
                          const std::function<void(TextQueue&)>& write) {
  const std::shared_ptr<SpeechEngine> engine = engine_of(handle);
  const SpeechSettings settings = speech_settings(options, *engine);
  Narrator narrator(engine, {settings.speech});
  narrator.set_urgency({settings.priority});
  TextQueue text({engine->voice().config.espeak_voice, narrator.quality() == Quality::kFast});
  write(text);
  if (!text.end_text()) fail(ErrorCode::kInvalidArgument, "{}", kCutCharacter);

  std::vector<float> sound;
  const auto append = [&](std::span<const float> samples) {
    sound.insert(sound.end(), samples.begin(), samples.end());
  };
  while (const std::optional<Passage> passage = text.take().passage)
    narrator.speak(*passage, {append});
  if (sound.empty()) fail(ErrorCode::kInvalidArgument, "{}", kNothingToSpeak);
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
      .seed = given.seed};
  if (given.speaker != nullptr) speech.speaker = engine.voice().config.find_speaker(given.speaker);
  return {speech, urgency_of(given.priority, LINNET_FOREVER).priority};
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
                           text_argument(config, "config"));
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
    result = synthesize(engine, options,
                        [&](TextQueue& queue) { queue.write(text_argument(text, "text")); });
  });
}

linnet_status linnet_engine_synthesize_phonemes(linnet_engine* engine, const char* phonemes,
                                                const linnet_speech_options* options,
                                                linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    result = synthesize(engine, options, [&](TextQueue& queue) {
      queue.write_phonemes(text_argument(phonemes, "phonemes"));
    });
  });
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
