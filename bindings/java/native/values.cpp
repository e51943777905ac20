#include "values.h"

#include <limits>

namespace linnet::java {
namespace {

// Reads the fields of an object of options.
class Fields {
 public:
  Fields(JNIEnv* env, jobject object) : env_(env), object_(object), type_(type_of(env, object)) {}

  bool flag(const char* name) const {
    return env_->GetBooleanField(object_, id<jboolean>(name)) != JNI_FALSE;
  }
  jint integer(const char* name) const { return env_->GetIntField(object_, id<jint>(name)); }
  jlong wide(const char* name) const { return env_->GetLongField(object_, id<jlong>(name)); }
  double real(const char* name) const { return env_->GetDoubleField(object_, id<jdouble>(name)); }

  std::optional<std::string> text(const char* name) const {
    const Local bytes(env_, env_->GetObjectField(object_, id<jbyteArray>(name)));
    if (bytes.get() == nullptr) return std::nullopt;
    return text_of(env_, static_cast<jbyteArray>(bytes.get()));
  }

 private:
  static Local<jclass> type_of(JNIEnv* env, jobject object) {
    check_not_null(env, object, "the options are null");
    return {env, env->GetObjectClass(object)};
  }

  template <typename T>
  jfieldID id(const char* name) const {
    jfieldID found = env_->GetFieldID(type_.get(), name, type_code<T>());
    check_java(env_);
    return found;
  }

  JNIEnv* env_;
  jobject object_;
  Local<jclass> type_;
};

}  // namespace

jsize java_length(size_t count) {
  if (count <= static_cast<size_t>(std::numeric_limits<jsize>::max()))
    return static_cast<jsize>(count);
  throw Error(LINNET_ERROR_OUT_OF_MEMORY,
              std::to_string(count) + " elements do not fit in a Java array");
}

Bytes::Bytes(JNIEnv* env, jobject bytes) {
  const Local array_type(env, env->FindClass(type_code<jbyteArray>()));
  check_java(env);
  if (env->IsInstanceOf(bytes, array_type.get()) == JNI_TRUE) {
    array_.emplace(env, static_cast<jbyteArray>(bytes));
    data_ = array_->data();
    size_ = array_->size();
    return;
  }
  const jlong capacity = env->GetDirectBufferCapacity(bytes);
  if (capacity < 0) throw Error(LINNET_ERROR_NOT_IMPLEMENTED, "this JVM hides direct buffers");
  data_ = env->GetDirectBufferAddress(bytes);
  size_ = static_cast<size_t>(capacity);
}

std::string text_of(JNIEnv* env, jbyteArray text) {
  const Elements bytes(env, text);
  return {bytes.begin(), bytes.end()};
}

std::vector<std::string> texts_of(JNIEnv* env, jobjectArray texts) {
  std::vector<std::string> result;
  const jsize count = env->GetArrayLength(texts);
  for (jsize index = 0; index < count; ++index) {
    const Local text(env, env->GetObjectArrayElement(texts, index));
    check_java(env);
    result.push_back(text_of(env, static_cast<jbyteArray>(text.get())));
  }
  return result;
}

Local<jbyteArray> java_text(JNIEnv* env, std::string_view text) {
  return java_array<jbyteArray>(env, text.data(), text.size());
}

Local<jobject> java_timing(JNIEnv* env, const linnet_timing& timing, jint sample_rate) {
  return upcall<jobject>(env, "timing", jint{timing.kind}, java_text(env, timing.text).get(),
                         java_text(env, timing.punctuated).get(), jlong{timing.start},
                         jlong{timing.end}, sample_rate, jlong{timing.character_start},
                         jlong{timing.character_end},
                         static_cast<jboolean>(timing.ends_sentence != 0));
}

LoadOptions::LoadOptions(JNIEnv* env, jobject options) {
  const Fields fields(env, options);
  device_ = fields.text("device").value();
  model_.device = device_.c_str();
  model_.threads = fields.integer("threads");
  model_.no_fallback = !fields.flag("fallback");
  model_.max_weight_bytes = fields.wide("maxWeightBytes");
  model_.flags = fields.flag("cache") ? 0 : LINNET_MODEL_NO_CACHE;
  engine_.model = &model_;
  engine_.quality = static_cast<linnet_quality>(fields.integer("quality"));
}

SpeechOptions::SpeechOptions(JNIEnv* env, jobject options, jlong lexicon) {
  const Fields fields(env, options);
  speaker_ = fields.text("speaker");
  if (speaker_) speech_.speaker = speaker_->c_str();
  speech_.speed = fields.real("speed");
  speech_.volume = fields.real("volume");
  speech_.pitch = fields.real("pitch");
  speech_.formant = fields.real("formant");
  speech_.sentence_silence = fields.real("sentenceSilence");
  speech_.noise_scale = fields.real("noiseScale");
  speech_.noise_w = fields.real("noiseW");
  speech_.seed = fields.wide("seed");
  speech_.lexicon = from_java<linnet_lexicon>(lexicon);
  timings_ = fields.integer("timings");
}

SongOptions::SongOptions(JNIEnv* env, jobject options, const SpeechOptions& speech) {
  const Fields fields(env, options);
  song_.speech = speech.get();
  part_ = fields.text("part");
  if (part_) song_.part = part_->c_str();
  song_.verse = fields.integer("verse");
  song_.transpose = fields.real("transpose");
  song_.tempo = fields.real("tempo");
  song_.vibrato = fields.real("vibrato");
  song_.vibrato_rate = fields.real("vibratoRate");
  song_.glide = fields.real("glide");
}

linnet_stream_options stream_options(JNIEnv* env, jobject options, const SpeechOptions& speech) {
  const Fields fields(env, options);
  linnet_stream_options result = LINNET_STREAM_OPTIONS_INIT;
  result.speech = speech.get();
  result.timings = speech.timings();
  result.first_chunk_seconds = fields.real("firstChunk");
  result.longest_chunk_seconds = fields.real("longestChunk");
  result.buffer_seconds = fields.real("buffer");
  return result;
}

}  // namespace linnet::java
