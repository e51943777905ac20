#include "jvm.h"

#include <pthread.h>

#include <exception>
#include <new>

#include "values.h"

namespace linnet::java {
namespace {

// These last as long as the process, and so keep the library from being unloaded.
JavaVM* the_vm = nullptr;
jclass upcalls = nullptr;
pthread_key_t attachment;

// Android aborts if a thread ends while it is attached. This runs after the thread's own
// destructors, which may still release a listener.
void detach(void* /*env*/) { the_vm->DetachCurrentThread(); }

void throw_new(JNIEnv* env, const char* type, const char* ascii_message) {
  const Local found(env, env->FindClass(type));
  if (found.get() != nullptr) env->ThrowNew(found.get(), ascii_message);
}

void throw_failure(JNIEnv* env, linnet_status status, const char* message) {
  const Local failure =
      upcall<jobject>(env, "exception", jint{status}, java_text(env, message).get());
  env->Throw(static_cast<jthrowable>(failure.get()));
}

linnet_status run_explained(JNIEnv* env, const std::function<void(JNIEnv*)>& body) {
  try {
    body(env);
    return LINNET_OK;
  } catch (const Thrown& thrown) {
    const Local text = upcall<jbyteArray>(env, "describe", jobject{thrown.throwable});
    return linnet_set_last_error(LINNET_ERROR_RUNTIME, text_of(env, text.get()).c_str());
  } catch (const Error& error) {
    return linnet_set_last_error(error.status(), error.what());
  }
}

}  // namespace

void connect(JavaVM* vm, JNIEnv* env) {
  the_vm = vm;
  const Local found(env, env->FindClass("linnet/Upcalls"));
  check_java(env);
  upcalls = static_cast<jclass>(env->NewGlobalRef(found.get()));
  if (upcalls == nullptr || pthread_key_create(&attachment, detach) != 0) throw std::bad_alloc();
}

jclass upcalls_class() { return upcalls; }

JNIEnv* this_thread_env() {
  JNIEnv* env = nullptr;
  if (the_vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) == JNI_OK) return env;
#ifdef __ANDROID__
  JNIEnv** result = &env;
#else
  void** result = reinterpret_cast<void**>(&env);
#endif
  char name[] = "linnet";
  JavaVMAttachArgs arguments = {JNI_VERSION_1_6, name, nullptr};
  // As a daemon, so that a stream which is left open does not keep the JVM from exiting.
  if (the_vm->AttachCurrentThreadAsDaemon(result, &arguments) != JNI_OK) return nullptr;
  if (pthread_setspecific(attachment, env) == 0) return env;
  the_vm->DetachCurrentThread();
  return nullptr;
}

void check_java(JNIEnv* env) {
  if (env->ExceptionCheck() == JNI_FALSE) return;
  jthrowable throwable = env->ExceptionOccurred();
  env->ExceptionClear();
  throw Thrown{throwable};
}

void check_not_null(JNIEnv* env, jobject object, const char* what) {
  if (object != nullptr) return;
  throw_new(env, "java/lang/NullPointerException", what);
  check_java(env);
}

void pass_to_java(JNIEnv* env) noexcept {
  // The outer handlers also take a failure to make the exception.
  try {
    try {
      throw;
    } catch (const Error& error) {
      throw_failure(env, error.status(), error.what());
    } catch (const std::bad_alloc&) {
      throw_failure(env, LINNET_ERROR_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
      throw_failure(env, LINNET_ERROR_RUNTIME, error.what());
    }
  } catch (const Thrown& thrown) {
    env->Throw(thrown.throwable);
  } catch (...) {
    throw_new(env, "java/lang/OutOfMemoryError", "no native memory is left");
  }
}

linnet_status in_java(const std::function<void(JNIEnv*)>& body) noexcept {
  JNIEnv* env = this_thread_env();
  if (env == nullptr) {
    return linnet_set_last_error(LINNET_ERROR_RUNTIME, "the JVM refuses to attach a thread");
  }
  // An attached thread never returns to Java, which is what would free its local references.
  constexpr jint kReferences = 16;
  if (env->PushLocalFrame(kReferences) != JNI_OK) {
    env->ExceptionClear();
    return linnet_set_last_error(LINNET_ERROR_OUT_OF_MEMORY, "the JVM is out of memory");
  }
  linnet_status status = LINNET_OK;
  try {
    status = run_explained(env, body);
  } catch (...) {
    status = linnet_set_last_error(LINNET_ERROR_RUNTIME, "its exception cannot be described");
  }
  env->PopLocalFrame(nullptr);
  return status;
}

}  // namespace linnet::java
