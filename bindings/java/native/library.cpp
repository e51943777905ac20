// Loading the library, and what holds for the whole process.
#include <jni.h>

#include <vector>

#include "jvm.h"
#include "linnet/base.h"
#include "linnet/phonemizer.h"
#include "values.h"

namespace linnet::java {
namespace {

jbyteArray library_version(JNIEnv* env) {
  return java_text(env, linnet_version_string()).release();
}

jlong live_handle_count(JNIEnv* /*env*/) { return static_cast<jlong>(linnet_live_handle_count()); }

void set_level(JNIEnv* /*env*/, jint level) {
  check(linnet_set_log_level(static_cast<linnet_log_level>(level)));
}

void log_message(JNIEnv* env, jint level, jbyteArray message) {
  check(linnet_log(static_cast<linnet_log_level>(level), text_of(env, message).c_str()));
}

void on_message(linnet_log_level level, const char* message, void* /*user*/) {
  const linnet_status status = in_java(
      [&](JNIEnv* env) { upcall<void>(env, "log", jint{level}, java_text(env, message).get()); });
  if (status != LINNET_OK) linnet_log(level, message);  // from here, it goes to stderr
}

void use_log_listener(JNIEnv* /*env*/, jboolean use) {
  check(linnet_set_log_callback(use == JNI_TRUE ? on_message : nullptr, nullptr, nullptr));
}

linnet_status phonemize(const char* text, const char* language, linnet_phonemes* answer,
                        void* /*user*/) {
  return in_java([&](JNIEnv* env) {
    const Local phonemes = upcall<jbyteArray>(env, "phonemize", java_text(env, text).get(),
                                              java_text(env, language).get());
    check(linnet_phonemes_append(answer, text_of(env, phonemes.get()).c_str()));
  });
}

void use_phonemizer(JNIEnv* /*env*/, jboolean use) {
  check(linnet_set_phonemizer(use == JNI_TRUE ? phonemize : nullptr, nullptr, nullptr));
}

std::vector<Method> library_methods() {
  return {method<library_version>("version"),         method<live_handle_count>("liveHandleCount"),
          method<set_level>("setLogLevel"),           method<log_message>("log"),
          method<use_log_listener>("useLogListener"), method<use_phonemizer>("usePhonemizer")};
}

void register_methods(JNIEnv* env) {
  const Local native(env, env->FindClass("linnet/Native"));
  check_java(env);
  for (const auto list :
       {library_methods, model_methods, speech_methods, stream_methods, tensor_methods}) {
    for (Method& each : list()) {
      // The JDK's header lacks the const that the NDK's has.
      const JNINativeMethod entry = {const_cast<char*>(each.name), each.signature.data(),
                                     each.function};
      env->RegisterNatives(native.get(), &entry, 1);
      check_java(env);
    }
  }
}

}  // namespace
}  // namespace linnet::java

extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  try {
    linnet::java::connect(vm, env);
    linnet::java::register_methods(env);
    return JNI_VERSION_1_6;
  } catch (const linnet::java::Thrown& thrown) {
    env->Throw(thrown.throwable);  // it names what a shrinker has removed
    return JNI_ERR;
  } catch (...) {
    return JNI_ERR;
  }
}
