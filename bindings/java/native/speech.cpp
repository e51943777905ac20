// Engines, songs, lexicons and audio files.
#include "linnet/speech.h"

#include <jni.h>

#include <cstdint>
#include <string>
#include <vector>

#include "jvm.h"
#include "linnet/audio.h"
#include "linnet/song.h"
#include "values.h"

namespace linnet::java {
namespace {

using OwnedTranscript = Handle<linnet_transcript, linnet_transcript_destroy>;

linnet_engine_info info_of(jlong engine) {
  linnet_engine_info info = LINNET_ENGINE_INFO_INIT;
  check(linnet_engine_get_info(from_java<linnet_engine>(engine), &info));
  return info;
}

jlong load(JNIEnv* env, jbyteArray voice, jobject options) {
  linnet_engine* engine = nullptr;
  check(
      linnet_engine_load(text_of(env, voice).c_str(), LoadOptions(env, options).engine(), &engine));
  return to_java(engine);
}

jlong load_bytes(JNIEnv* env, jobject model, jbyteArray config, jobject options) {
  const Bytes bytes(env, model);
  linnet_engine* engine = nullptr;
  check(linnet_engine_load_memory(bytes.data(), bytes.size(), text_of(env, config).c_str(),
                                  LoadOptions(env, options).engine(), &engine));
  return to_java(engine);
}

jint sample_rate(JNIEnv* /*env*/, jlong engine) { return info_of(engine).sample_rate; }

jbyteArray device(JNIEnv* env, jlong engine) {
  return java_text(env, info_of(engine).device).release();
}

jobjectArray speakers(JNIEnv* env, jlong engine) {
  const auto name_of = [&](jsize speaker) {
    const char* name = nullptr;
    check(linnet_engine_get_speaker_name(from_java<linnet_engine>(engine), speaker, &name));
    return java_text(env, name);
  };
  return java_objects(env, info_of(engine).speaker_count, name_of).release();
}

Local<jobjectArray> timings_of(JNIEnv* env, const linnet_transcript* transcript, jint rate) {
  size_t count = 0;
  check(linnet_transcript_get_timing_count(transcript, &count));
  return java_objects(env, count, [&](jsize index) {
    linnet_timing timing = LINNET_TIMING_INIT;
    check(linnet_transcript_get_timing(transcript, index, &timing));
    return java_timing(env, timing, rate);
  });
}

jobject synthesize(JNIEnv* env, jlong engine, jbyteArray text, jint format, jobject options,
                   jlong lexicon) {
  const SpeechOptions speech(env, options, lexicon);
  const jint rate = sample_rate(env, engine);
  linnet_tensor* new_sound = nullptr;
  linnet_transcript* new_transcript = nullptr;
  check(linnet_engine_synthesize_timed(from_java<linnet_engine>(engine), text_of(env, text).c_str(),
                                       static_cast<linnet_text_format>(format), speech.timings(),
                                       speech.get(), &new_sound, &new_transcript));
  const OwnedTensor sound(new_sound);
  const OwnedTranscript transcript(new_transcript);
  const Local samples = java_array<jfloatArray>(env, sound.get());
  const Local timings = timings_of(env, transcript.get(), rate);
  return upcall<jobject>(env, "audio", samples.get(), rate, timings.get()).release();
}

jbyteArray preview(JNIEnv* env, jlong engine, jbyteArray text, jobject options, jlong lexicon) {
  linnet_transcript* new_transcript = nullptr;
  check(linnet_engine_preview(from_java<linnet_engine>(engine), text_of(env, text).c_str(),
                              LINNET_TEXT_PLAIN, SpeechOptions(env, options, lexicon).get(),
                              &new_transcript));
  const OwnedTranscript transcript(new_transcript);
  const char* said = nullptr;
  check(linnet_transcript_get_text(transcript.get(), &said));
  return java_text(env, said).release();
}

enum class ScoreSource : uint8_t { kNotes, kPath, kContents };

// `lyrics` may be null.
jfloatArray sing(JNIEnv* env, jlong handle, jint kind, jbyteArray source, jbyteArray lyrics,
                 jobject song_options, jobject speech_options, jlong lexicon) {
  const SpeechOptions speech(env, speech_options, lexicon);
  const SongOptions song(env, song_options, speech);
  const std::string score = text_of(env, source);
  const std::string text = lyrics != nullptr ? text_of(env, lyrics) : "";
  const char* words = lyrics != nullptr ? text.c_str() : nullptr;
  auto* engine = from_java<linnet_engine>(handle);
  linnet_tensor* sound = nullptr;
  switch (static_cast<ScoreSource>(kind)) {
    case ScoreSource::kNotes:
      check(linnet_engine_sing(engine, words, score.c_str(), song.get(), &sound));
      break;
    case ScoreSource::kPath:
      check(linnet_engine_sing_file(engine, score.c_str(), words, song.get(), &sound));
      break;
    case ScoreSource::kContents:
      check(
          linnet_engine_sing_memory(engine, score.data(), score.size(), words, song.get(), &sound));
      break;
  }
  return java_array<jfloatArray>(env, OwnedTensor(sound).get()).release();
}

jdouble song_lead_in(JNIEnv* /*env*/) { return LINNET_SONG_LEAD_IN_SECONDS; }

template <linnet_status (*Make)(const char*, linnet_lexicon**)>
jlong make_lexicon(JNIEnv* env, jbyteArray source) {
  linnet_lexicon* lexicon = nullptr;
  check(Make(text_of(env, source).c_str(), &lexicon));
  return to_java(lexicon);
}

void save(JNIEnv* env, jbyteArray path, jfloatArray sound, jint rate) {
  const Elements samples(env, sound);
  check(linnet_audio_write(text_of(env, path).c_str(), samples.data(), samples.size(), rate,
                           /*channels=*/1, nullptr));
}

jbyteArray to_wav(JNIEnv* env, jfloatArray sound, jint rate) {
  const Elements samples(env, sound);
  linnet_tensor* bytes = nullptr;
  check(linnet_audio_encode(samples.data(), samples.size(), rate, /*channels=*/1, nullptr, &bytes));
  return java_array<jbyteArray>(env, OwnedTensor(bytes).get()).release();
}

}  // namespace

std::vector<Method> speech_methods() {
  return {method<load>("engineLoad"),
          method<load_bytes>("engineLoadBytes"),
          method<on_handle<linnet_engine, linnet_engine_destroy>>("engineDestroy"),
          method<sample_rate>("engineSampleRate"),
          method<device>("engineDevice"),
          method<speakers>("engineSpeakers"),
          method<synthesize>("synthesize"),
          method<preview>("preview"),
          method<sing>("sing"),
          method<song_lead_in>("songLeadIn"),
          method<make_lexicon<linnet_lexicon_load>>("lexiconLoad"),
          method<make_lexicon<linnet_lexicon_parse>>("lexiconParse"),
          method<on_handle<linnet_lexicon, linnet_lexicon_destroy>>("lexiconDestroy"),
          method<save>("audioSave"),
          method<to_wav>("audioToWav")};
}

}  // namespace linnet::java
