// Streams of speech. Their `user` is a global reference to a linnet.StreamEvents.
#include <jni.h>

#include <new>
#include <vector>

#include "jvm.h"
#include "linnet/speech.h"
#include "values.h"

namespace linnet::java {
namespace {

void tell(JNIEnv* env, jobject events, const linnet_event& event) {
  const jint rate = event.sample_rate;
  switch (event.kind) {
    case LINNET_EVENT_AUDIO:
      return upcall<void>(env, "onAudio", events,
                          java_array<jfloatArray>(env, event.samples, event.count).get(), rate,
                          jlong{event.position});
    case LINNET_EVENT_TIMING:
      return upcall<void>(env, "onTiming", events, java_timing(env, *event.timing, rate).get());
    case LINNET_EVENT_END:
      return upcall<void>(env, "onEnd", events);
    case LINNET_EVENT_CANCELLED:
      return upcall<void>(env, "onCancelled", events);
    case LINNET_EVENT_FAILED:
      return upcall<void>(env, "onFailure", events, jint{event.status},
                          java_text(env, event.message).get());
    default:  // a newer library's
      return;
  }
}

linnet_status on_event(linnet_stream* /*stream*/, const linnet_event* event, void* user) {
  return in_java([&](JNIEnv* env) { tell(env, static_cast<jobject>(user), *event); });
}

void release_events(void* user) {
  if (JNIEnv* env = this_thread_env()) env->DeleteGlobalRef(static_cast<jobject>(user));
}

jlong start(JNIEnv* env, jlong engine, jobject chunks, jobject options, jlong lexicon,
            jobject events) {
  const SpeechOptions speech(env, options, lexicon);
  const linnet_stream_options settings = stream_options(env, chunks, speech);
  jobject kept = env->NewGlobalRef(events);
  check_java(env);
  if (kept == nullptr) throw std::bad_alloc();
  linnet_stream* stream = nullptr;
  const linnet_status status = linnet_stream_start(from_java<linnet_engine>(engine), &settings,
                                                   on_event, kept, release_events, &stream);
  if (status != LINNET_OK) env->DeleteGlobalRef(kept);
  check(status);
  return to_java(stream);
}

template <linnet_status (*Write)(linnet_stream*, const char*)>
void write_text(JNIEnv* env, jlong stream, jbyteArray text) {
  check(Write(from_java<linnet_stream>(stream), text_of(env, text).c_str()));
}

void wait_for(JNIEnv* /*env*/, jlong stream, jdouble milliseconds) {
  check(linnet_stream_wait(from_java<linnet_stream>(stream), milliseconds));
}

}  // namespace

std::vector<Method> stream_methods() {
  return {method<start>("streamStart"),
          method<write_text<linnet_stream_write>>("streamWrite"),
          method<write_text<linnet_stream_write_ssml>>("streamWriteSsml"),
          method<write_text<linnet_stream_write_phonemes>>("streamWritePhonemes"),
          method<on_handle<linnet_stream, linnet_stream_flush>>("streamFlush"),
          method<on_handle<linnet_stream, linnet_stream_cancel>>("streamCancel"),
          method<wait_for>("streamWait"),
          method<on_handle<linnet_stream, linnet_stream_stop>>("streamStop"),
          method<on_handle<linnet_stream, linnet_stream_destroy>>("streamDestroy")};
}

}  // namespace linnet::java
