// Models and sessions.
#include "linnet/model.h"

#include <jni.h>

#include <string>
#include <vector>

#include "jvm.h"
#include "values.h"

namespace linnet::java {
namespace {

linnet_model_info info_of(jlong model) {
  linnet_model_info info = LINNET_MODEL_INFO_INIT;
  check(linnet_model_get_info(from_java<linnet_model>(model), &info));
  return info;
}

template <linnet_status (*Load)(const char*, const linnet_model_options*, linnet_model**)>
jlong load(JNIEnv* env, jbyteArray name, jobject options) {
  linnet_model* model = nullptr;
  check(Load(text_of(env, name).c_str(), LoadOptions(env, options).model(), &model));
  return to_java(model);
}

jlong load_bytes(JNIEnv* env, jobject source, jobject options) {
  const Bytes bytes(env, source);
  linnet_model* model = nullptr;
  check(linnet_model_load_memory(bytes.data(), bytes.size(), LoadOptions(env, options).model(),
                                 &model));
  return to_java(model);
}

jbyteArray device(JNIEnv* env, jlong model) {
  return java_text(env, info_of(model).device).release();
}

Local<jobject> java_port(JNIEnv* env, const linnet_port& port) {
  const Local shape = java_array<jlongArray>(env, port.shape, port.rank);
  return upcall<jobject>(env, "port", java_text(env, port.name).get(), jint{port.dtype},
                         static_cast<jboolean>(port.kind == LINNET_PORT_TENSOR),
                         static_cast<jboolean>(port.is_optional),
                         port.has_rank ? shape.get() : nullptr);
}

jobjectArray ports(JNIEnv* env, jlong model, jboolean outputs) {
  const linnet_model_info info = info_of(model);
  const size_t count = outputs == JNI_TRUE ? info.output_count : info.input_count;
  const auto describe = outputs == JNI_TRUE ? linnet_model_get_output : linnet_model_get_input;
  const auto port_at = [&](jsize index) {
    linnet_port port = LINNET_PORT_INIT;
    check(describe(from_java<linnet_model>(model), index, &port));
    return java_port(env, port);
  };
  return java_objects(env, count, port_at).release();
}

jlong create_session(JNIEnv* /*env*/, jlong model) {
  linnet_session* session = nullptr;
  check(linnet_session_create(from_java<linnet_model>(model), nullptr, &session));
  return to_java(session);
}

void set_seed(JNIEnv* /*env*/, jlong session, jlong seed) {
  check(linnet_session_set_seed(from_java<linnet_session>(session), seed));
}

jlongArray run(JNIEnv* env, jlong session, jobjectArray input_names, jlongArray input_tensors,
               jobjectArray output_names) {
  const std::vector<std::string> given = texts_of(env, input_names);
  std::vector<linnet_named_tensor> inputs;
  for (const jlong tensor : Elements(env, input_tensors)) {
    inputs.push_back({given.at(inputs.size()).c_str(), from_java<linnet_tensor>(tensor)});
  }
  const std::vector<std::string> wanted = texts_of(env, output_names);
  std::vector<const char*> names;
  for (const std::string& name : wanted) names.push_back(name.c_str());

  // Nothing may fail after the run, which would leak its outputs.
  Local result = java_array<jlongArray>(env, nullptr, names.size());
  const Elements handles(env, result.get(), Access::kWrite);
  std::vector<linnet_tensor*> outputs(names.size());
  check(linnet_session_run(from_java<linnet_session>(session), inputs.data(), inputs.size(),
                           names.data(), names.size(), outputs.data()));
  for (size_t index = 0; index < outputs.size(); ++index) {
    handles.data()[index] = to_java(outputs[index]);
  }
  return result.release();
}

}  // namespace

std::vector<Method> model_methods() {
  return {method<load<linnet_model_load>>("modelLoad"),
          method<load<linnet_model_load_file>>("modelLoadFile"),
          method<load_bytes>("modelLoadBytes"),
          method<on_handle<linnet_model, linnet_model_destroy>>("modelDestroy"),
          method<device>("modelDevice"),
          method<ports>("modelPorts"),
          method<create_session>("sessionCreate"),
          method<on_handle<linnet_session, linnet_session_destroy>>("sessionDestroy"),
          method<set_seed>("sessionSetSeed"),
          method<on_handle<linnet_session, linnet_session_cancel>>("sessionCancel"),
          method<on_handle<linnet_session, linnet_session_resume>>("sessionResume"),
          method<run>("sessionRun")};
}

}  // namespace linnet::java
