// Calls between Java and C++, in both directions. Their JNI signatures come from the C++ types.
#pragma once

#include <jni.h>

#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "linnet/base.h"
#include "linnet/cpp/base.hpp"

namespace linnet::java {

// Call it once, on a thread whose class loader can find the binding's classes.
void connect(JavaVM* vm, JNIEnv* env);

// Attaches a thread of Linnet's at its first call, until it ends. Null if the JVM refuses.
JNIEnv* this_thread_env();

// ---- References and handles

// Deletes a local reference, of which a thread may only count on 16.
template <typename Reference>
class Local {
 public:
  Local(JNIEnv* env, Reference reference) : env_(env), reference_(reference) {}
  Local(Local&& other) noexcept : env_(other.env_), reference_(other.release()) {}
  ~Local() {
    if (reference_ != nullptr) env_->DeleteLocalRef(reference_);
  }

  Reference get() const { return reference_; }
  Reference release() { return std::exchange(reference_, nullptr); }

 private:
  JNIEnv* env_;
  Reference reference_;
};

// A handle is as wide as a pointer, which may be narrower than a jlong.
inline jlong to_java(const void* handle) {
  return static_cast<jlong>(reinterpret_cast<uintptr_t>(handle));
}

template <typename Handle>
Handle* from_java(jlong handle) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Handle*>(static_cast<uintptr_t>(handle));
}

// ---- Exceptions

// A Java exception on its way through C++. It is not pending meanwhile, so destructors may use JNI.
struct Thrown {
  jthrowable throwable;
};

// Throws the pending Java exception, if there is one.
void check_java(JNIEnv* env);

// Throws Java's NullPointerException.
void check_not_null(JNIEnv* env, jobject object, const char* what);

// Makes the C++ exception that is being handled pending in Java.
void pass_to_java(JNIEnv* env) noexcept;

// Runs the body of a C callback on any thread. What it throws becomes a status and a message.
linnet_status in_java(const std::function<void(JNIEnv*)>& body) noexcept;

// ---- Signatures

template <typename T>
constexpr const char* type_code() {
  if (std::is_void_v<T>) return "V";
  if (std::is_same_v<T, jboolean>) return "Z";
  if (std::is_same_v<T, jint>) return "I";
  if (std::is_same_v<T, jlong>) return "J";
  if (std::is_same_v<T, jdouble>) return "D";
  if (std::is_same_v<T, jbyteArray>) return "[B";
  if (std::is_same_v<T, jintArray>) return "[I";
  if (std::is_same_v<T, jlongArray>) return "[J";
  if (std::is_same_v<T, jfloatArray>) return "[F";
  if (std::is_same_v<T, jdoubleArray>) return "[D";
  if (std::is_same_v<T, jobjectArray>) return "[Ljava/lang/Object;";
  if (std::is_same_v<T, jobject>) return "Ljava/lang/Object;";
  return nullptr;
}

template <typename Result, typename... Args>
std::string signature() {
  static_assert(((type_code<Result>() != nullptr) && ... && (type_code<Args>() != nullptr)));
  return (std::string("(") + ... + type_code<Args>()) + ")" + type_code<Result>();
}

// ---- From Java to C++

struct Method {
  const char* name;
  std::string signature;
  void* function;
};

template <auto Function>
struct Entry;

template <typename Result, typename... Args, Result (*Function)(JNIEnv*, Args...)>
struct Entry<Function> {
  static Result JNICALL call(JNIEnv* env, jclass /*native*/, Args... args) noexcept {
    try {
      return Function(env, args...);
    } catch (...) {
      pass_to_java(env);
      return Result();
    }
  }

  static Method method(const char* name) {
    return {name, signature<Result, Args...>(), reinterpret_cast<void*>(&call)};
  }
};

// The static method `name` of linnet.Native, as a function that takes a JNIEnv* first and may
// throw.
template <auto Function>
Method method(const char* name) {
  return Entry<Function>::method(name);
}

// A C function that takes only a handle.
template <typename Handle, linnet_status (*Function)(Handle*)>
void on_handle(JNIEnv* /*env*/, jlong handle) {
  check(Function(from_java<Handle>(handle)));
}

std::vector<Method> model_methods();
std::vector<Method> speech_methods();
std::vector<Method> stream_methods();
std::vector<Method> tensor_methods();

// ---- From C++ to Java

jclass upcalls_class();

// Calls the static method `name` of linnet.Upcalls. A result comes as a Local.
template <typename Result, typename... Args>
auto upcall(JNIEnv* env, const char* name, Args... args) {
  jmethodID id =
      env->GetStaticMethodID(upcalls_class(), name, signature<Result, Args...>().c_str());
  check_java(env);
  if constexpr (std::is_void_v<Result>) {
    env->CallStaticVoidMethod(upcalls_class(), id, args...);
    check_java(env);
  } else {
    jobject result = env->CallStaticObjectMethod(upcalls_class(), id, args...);
    check_java(env);
    return Local(env, static_cast<Result>(result));
  }
}

}  // namespace linnet::java
