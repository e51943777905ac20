#include "linnet/song.h"

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "api/arguments.h"
#include "api/engines.h"
#include "api/guard.h"
#include "api/tensors.h"
#include "base/memory_limit.h"
#include "tasks/speech/song/score.h"
#include "tasks/speech/song/singer.h"

namespace linnet::api {
namespace {

constexpr linnet_song_options kDefaults = LINNET_SONG_OPTIONS_INIT;
static_assert(kDefaults.vibrato == SingingStyle().vibrato &&
              kDefaults.vibrato_rate == SingingStyle().vibrato_rate &&
              kDefaults.glide == SingingStyle().glide);
static_assert(LINNET_SONG_LEAD_IN_SECONDS == Singer::kLeadInSeconds);

SingingStyle style_of(const linnet_song_options& given) {
  return {.vibrato = within(given.vibrato, 0, SingingStyle::kMaxVibrato, "vibrato"),
          .vibrato_rate = within(given.vibrato_rate, SingingStyle::kMinVibratoRate,
                                 SingingStyle::kMaxVibratoRate, "vibrato_rate"),
          .glide = within(given.glide, 0, SingingStyle::kMaxGlide, "glide")};
}

ScoreOptions score_options(const linnet_song_options& given, const SpeechOptions& speech,
                           const char* lyrics) {
  ScoreOptions options;
  if (lyrics != nullptr) options.lyrics = lyrics;
  if (given.part != nullptr) options.part = given.part;
  if (given.verse != 0) {
    within(given.verse, 1, std::numeric_limits<int32_t>::max(), "verse");
    options.verse = given.verse;
  }
  if (given.tempo != 0) {
    options.tempo = within(given.tempo, Score::kMinTempo, Score::kMaxTempo, "tempo");
  }
  options.transpose = speech.pitch + within(given.transpose, -Score::kMaxTranspose,
                                            Score::kMaxTranspose, "transpose");
  options.speed = speech.speed;
  return options;
}

// `read` makes a score from ScoreOptions. `lyrics` may be null.
template <typename Read>
linnet_tensor* sing(const linnet_engine* handle, const char* lyrics,
                    const linnet_song_options* options, const Read& read) {
  const std::shared_ptr<SpeechEngine> engine = engine_of(handle);
  const linnet_song_options given = read_options(options, kDefaults);
  const SpeechSettings settings = speech_settings(given.speech, *engine);
  const SingingStyle style = style_of(given);
  const Score score = read(score_options(given, settings.speech, lyrics));

  // The sound and its copy must fit, and that is better known before an hour is sung.
  const auto samples = static_cast<size_t>(score.seconds * engine->voice().config.sample_rate);
  check_memory_for(2 * samples * sizeof(float));

  Singer singer(engine, {.speech = settings.speech, .style = style, .lexicon = settings.lexicon});
  singer.set_urgency({settings.priority});
  std::vector<float> sound;
  singer.sing(score, [&](std::span<const float> more) { append_sound(sound, more); });
  return new_tensor_copy({DType::kF32, {std::ssize(sound), 1}, sound.data()});
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_engine_sing(linnet_engine* engine, const char* lyrics, const char* notes,
                                 const linnet_song_options* options, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    result = sing(engine, required(lyrics, "lyrics"), options, [&](const ScoreOptions& reading) {
      return parse_notes(text_argument(notes, "notes"), reading);
    });
  });
}

linnet_status linnet_engine_sing_file(linnet_engine* engine, const char* path, const char* lyrics,
                                      const linnet_song_options* options, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    result = sing(engine, lyrics, options, [&](const ScoreOptions& reading) {
      return read_score(text_argument(path, "path"), reading);
    });
  });
}

linnet_status linnet_engine_sing_memory(linnet_engine* engine, const void* score, size_t bytes,
                                        const char* lyrics, const linnet_song_options* options,
                                        linnet_tensor** sound) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sound, "sound");
    const auto file = array_argument(static_cast<const std::byte*>(score), bytes, "score");
    result = sing(engine, lyrics, options, [&](const ScoreOptions& reading) {
      return decode_score(file, "the score", reading);
    });
  });
}
