// Java's arrays, texts and options, and Linnet's. A text is a byte[] of UTF-8.
#pragma once

#include <jni.h>

#include <cstddef>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jvm.h"
#include "linnet/model.h"
#include "linnet/song.h"
#include "linnet/speech.h"
#include "linnet/tensor.h"

namespace linnet::java {

using OwnedTensor = Handle<linnet_tensor, linnet_tensor_destroy>;

// ---- Arrays of numbers

template <typename Array>
struct ArrayKind;

#define LINNET_ARRAY_KIND(type, Type, dtype)                                 \
  template <>                                                                \
  struct ArrayKind<type##Array> {                                            \
    using Element = type;                                                    \
    static constexpr linnet_dtype kDtype = dtype;                            \
    static constexpr auto kNew = &JNIEnv::New##Type##Array;                  \
    static constexpr auto kSet = &JNIEnv::Set##Type##ArrayRegion;            \
    static constexpr auto kBorrow = &JNIEnv::Get##Type##ArrayElements;       \
    static constexpr auto kGiveBack = &JNIEnv::Release##Type##ArrayElements; \
  }

LINNET_ARRAY_KIND(jbyte, Byte, LINNET_DTYPE_U8);
LINNET_ARRAY_KIND(jint, Int, LINNET_DTYPE_I32);
LINNET_ARRAY_KIND(jlong, Long, LINNET_DTYPE_I64);
LINNET_ARRAY_KIND(jfloat, Float, LINNET_DTYPE_F32);
LINNET_ARRAY_KIND(jdouble, Double, LINNET_DTYPE_F64);

#undef LINNET_ARRAY_KIND

enum class Access { kRead, kWrite };

// Borrows an array. It is no critical section, since any call of Linnet's may log through Java.
template <typename Array>
class Elements {
  using Kind = ArrayKind<Array>;
  using Element = typename Kind::Element;

 public:
  Elements(JNIEnv* env, Array array, Access access = Access::kRead)
      : env_(env), array_(array), access_(access) {
    check_not_null(env, array, "an array is null");
    size_ = static_cast<size_t>(env->GetArrayLength(array));
    if (size_ == 0) return;
    data_ = (env->*Kind::kBorrow)(array, nullptr);
    check_java(env);
    if (data_ == nullptr) throw std::bad_alloc();
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;
  ~Elements() {
    if (data_ == nullptr) return;
    (env_->*Kind::kGiveBack)(array_, data_, access_ == Access::kWrite ? 0 : JNI_ABORT);
  }

  Element* data() const { return data_; }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(Element); }
  Element* begin() const { return data_; }
  Element* end() const { return data_ + size_; }

 private:
  JNIEnv* env_;
  Array array_;
  Access access_;
  Element* data_ = nullptr;
  size_t size_ = 0;
};

// Throws if no Java array is that long.
jsize java_length(size_t count);

// A copy of `count` elements, or zeros if `elements` is null.
template <typename Array>
Local<Array> java_array(JNIEnv* env, const void* elements, size_t count) {
  using Kind = ArrayKind<Array>;
  const jsize length = java_length(count);
  Local array(env, (env->*Kind::kNew)(length));
  check_java(env);
  if (elements != nullptr) {
    const auto* typed = static_cast<const typename Kind::Element*>(elements);
    (env->*Kind::kSet)(array.get(), 0, length, typed);
    check_java(env);
  }
  return array;
}

// A tensor's elements, converted to the array's type.
template <typename Array>
Local<Array> java_array(JNIEnv* env, const linnet_tensor* tensor) {
  linnet_tensor_info info = LINNET_TENSOR_INFO_INIT;
  check(linnet_tensor_get_info(tensor, &info));
  Local array = java_array<Array>(env, nullptr, info.element_count);
  const Elements elements(env, array.get(), Access::kWrite);
  check(linnet_tensor_read(tensor, ArrayKind<Array>::kDtype, elements.data(), elements.bytes()));
  return array;
}

// Borrows what Native.bytesOf gives: a byte[] or a direct buffer.
class Bytes {
 public:
  Bytes(JNIEnv* env, jobject bytes);

  const void* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::optional<Elements<jbyteArray>> array_;
  const void* data_ = nullptr;
  size_t size_ = 0;
};

// ---- Texts, and arrays of objects

std::string text_of(JNIEnv* env, jbyteArray text);
std::vector<std::string> texts_of(JNIEnv* env, jobjectArray texts);
Local<jbyteArray> java_text(JNIEnv* env, std::string_view text);

// An Object[] of `make(index)`, which gives a Local.
template <typename Make>
Local<jobjectArray> java_objects(JNIEnv* env, size_t count, const Make& make) {
  const jsize length = java_length(count);
  const Local type(env, env->FindClass("java/lang/Object"));
  check_java(env);
  Local array(env, env->NewObjectArray(length, type.get(), nullptr));
  check_java(env);
  for (jsize index = 0; index < length; ++index) {
    env->SetObjectArrayElement(array.get(), index, make(index).get());
    check_java(env);
  }
  return array;
}

Local<jobject> java_timing(JNIEnv* env, const linnet_timing& timing, jint sample_rate);

// ---- Options. They point into themselves, and so stay where they are made.

class LoadOptions {
 public:
  LoadOptions(JNIEnv* env, jobject options);
  LoadOptions(const LoadOptions&) = delete;

  const linnet_model_options* model() const { return &model_; }
  const linnet_engine_options* engine() const { return &engine_; }

 private:
  std::string device_;
  linnet_model_options model_ = LINNET_MODEL_OPTIONS_INIT;
  linnet_engine_options engine_ = LINNET_ENGINE_OPTIONS_INIT;
};

class SpeechOptions {
 public:
  SpeechOptions(JNIEnv* env, jobject options, jlong lexicon);
  SpeechOptions(const SpeechOptions&) = delete;

  const linnet_speech_options* get() const { return &speech_; }
  uint64_t timings() const { return timings_; }

 private:
  std::optional<std::string> speaker_;
  linnet_speech_options speech_ = LINNET_SPEECH_OPTIONS_INIT;
  uint64_t timings_ = 0;
};

// It points into `speech` too.
class SongOptions {
 public:
  SongOptions(JNIEnv* env, jobject options, const SpeechOptions& speech);
  SongOptions(const SongOptions&) = delete;

  const linnet_song_options* get() const { return &song_; }

 private:
  std::optional<std::string> part_;
  linnet_song_options song_ = LINNET_SONG_OPTIONS_INIT;
};

// The result points into `speech`.
linnet_stream_options stream_options(JNIEnv* env, jobject options, const SpeechOptions& speech);

}  // namespace linnet::java
