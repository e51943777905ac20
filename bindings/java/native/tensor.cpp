// Tensors, which are copied to and from Java's arrays.
#include "linnet/tensor.h"

#include <jni.h>

#include <cstdint>
#include <string>
#include <vector>

#include "jvm.h"
#include "values.h"

namespace linnet::java {
namespace {

// A jlong has the size of an int64_t, but need not be the same type.
std::vector<int64_t> shape_of(JNIEnv* env, jlongArray shape) {
  const Elements sizes(env, shape);
  return {sizes.begin(), sizes.end()};
}

linnet_tensor_info info_of(jlong tensor) {
  linnet_tensor_info info = LINNET_TENSOR_INFO_INIT;
  check(linnet_tensor_get_info(from_java<linnet_tensor>(tensor), &info));
  return info;
}

jlong create(JNIEnv* env, jint dtype, jlongArray shape, const void* data, size_t bytes) {
  const std::vector<int64_t> sizes = shape_of(env, shape);
  linnet_tensor* tensor = nullptr;
  check(linnet_tensor_create_from(static_cast<linnet_dtype>(dtype), sizes.data(), sizes.size(),
                                  data, bytes, nullptr, &tensor));
  return to_java(tensor);
}

template <typename Array>
jlong of_array(JNIEnv* env, jint dtype, jlongArray shape, Array array) {
  const Elements values(env, array);
  return create(env, dtype, shape, values.data(), values.bytes());
}

jlong of_bytes(JNIEnv* env, jint dtype, jlongArray shape, jobject source) {
  const Bytes bytes(env, source);
  return create(env, dtype, shape, bytes.data(), bytes.size());
}

jlong of_strings(JNIEnv* env, jlongArray shape, jobjectArray strings) {
  const std::vector<int64_t> sizes = shape_of(env, shape);
  const std::vector<std::string> texts = texts_of(env, strings);
  std::vector<const char*> starts;
  std::vector<size_t> lengths;
  for (const std::string& text : texts) {
    starts.push_back(text.data());
    lengths.push_back(text.size());
  }
  linnet_tensor* tensor = nullptr;
  check(linnet_tensor_create_strings(sizes.data(), sizes.size(), starts.data(), lengths.data(),
                                     texts.size(), &tensor));
  return to_java(tensor);
}

jint get_type(JNIEnv* /*env*/, jlong tensor) { return info_of(tensor).dtype; }

jlongArray get_shape(JNIEnv* env, jlong tensor) {
  const linnet_tensor_info info = info_of(tensor);
  return java_array<jlongArray>(env, info.shape, info.rank).release();
}

template <typename Array>
Array to_array(JNIEnv* env, jlong tensor) {
  return java_array<Array>(env, from_java<linnet_tensor>(tensor)).release();
}

jbyteArray to_bytes(JNIEnv* env, jlong tensor) {
  const linnet_tensor_info info = info_of(tensor);
  // In 64 bits, since a count of bits may overflow a 32-bit size_t.
  const uint64_t bits = uint64_t{info.element_count} * linnet_dtype_bits(info.dtype);
  Local array = java_array<jbyteArray>(env, nullptr, static_cast<size_t>((bits + 7) / 8));
  const Elements bytes(env, array.get(), Access::kWrite);
  check(
      linnet_tensor_read(from_java<linnet_tensor>(tensor), info.dtype, bytes.data(), bytes.size()));
  return array.release();
}

jobjectArray to_strings(JNIEnv* env, jlong tensor) {
  const auto text_at = [&](jsize index) {
    const char* text = nullptr;
    size_t length = 0;
    check(linnet_tensor_get_string(from_java<linnet_tensor>(tensor), index, &text, &length));
    return java_text(env, {text, length});
  };
  return java_objects(env, info_of(tensor).element_count, text_at).release();
}

}  // namespace

std::vector<Method> tensor_methods() {
  return {method<of_array<jfloatArray>>("tensorOf"),
          method<of_array<jdoubleArray>>("tensorOf"),
          method<of_array<jintArray>>("tensorOf"),
          method<of_array<jlongArray>>("tensorOf"),
          method<of_bytes>("tensorOfBytes"),
          method<of_strings>("tensorOfStrings"),
          method<on_handle<linnet_tensor, linnet_tensor_destroy>>("tensorDestroy"),
          method<get_type>("tensorType"),
          method<get_shape>("tensorShape"),
          method<to_array<jfloatArray>>("tensorFloats"),
          method<to_array<jdoubleArray>>("tensorDoubles"),
          method<to_array<jintArray>>("tensorInts"),
          method<to_array<jlongArray>>("tensorLongs"),
          method<to_bytes>("tensorBytes"),
          method<to_strings>("tensorStrings")};
}

}  // namespace linnet::java
