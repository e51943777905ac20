// The module's one entry. It is a plain function, since only such a one can wait for a promise.
#include "bindings/js/native/request.h"

#include <emscripten/emscripten.h>

#include <array>
#include <string_view>
#include <utility>

#include "linnet/interrupt.h"

namespace linnet::web {
namespace {

using Loader = Loaded (*)(const std::string&, const ModelOptions&, Options&);
constexpr std::array<std::pair<std::string_view, Loader>, 5> kLoaders = {{
    {"model", load_model},
    {"voice", load_voice},
    {"language", load_language_model},
    {"classifier", load_classifier},
    {"detector", load_detector},
}};

Handler handler;

val load(Options& request) {
  set_log_callback([](linnet_log_level, std::string_view message) {
    val::module_property("warn")(std::string(message));
  });
  ModelOptions model;
  request.read("device", model.device);
  model.no_fallback = true;  // the package falls back itself, and says why
  model.flags = LINNET_MODEL_NO_CACHE;
  for (const auto& [kind, loader] : kLoaders) {
    if (kind != request.text("kind")) continue;
    Loaded loaded = loader(request.text("path"), model, request);
    handler = std::move(loaded.handler);
    return loaded.facts;
  }
  throw Error(LINNET_ERROR_INVALID_ARGUMENT, "there is no such kind of model");
}

bool is_cancelled(void* request) {
  return (*static_cast<Options*>(request))["isCancelled"]().isTrue();
}

// Takes Module.request, and gives it a `result` or a `failure`.
linnet_status serve() {
  val object = val::module_property("request");
  Options request(object);
  linnet_set_interrupt_callback(is_cancelled, &request);
  const linnet_status status =
      detail::shielded([&] { object.set("result", handler ? handler(request) : load(request)); });
  linnet_set_interrupt_callback(nullptr, nullptr);
  if (status != LINNET_OK) object.set("failure", std::string(linnet_last_error_message()));
  return status;
}

val view_of(const void* data, size_t bytes) {
  return val(emscripten::typed_memory_view(bytes, static_cast<const uint8_t*>(data)));
}

}  // namespace

void emit(const Options& call, const val& piece) {
  if (call["isCancelled"]().isTrue()) throw Error(LINNET_CANCELLED, "it was cancelled");
  call["emit"](piece);
}

val copy_of(const void* data, size_t bytes) {
  return val::module_property("copy")(view_of(data, bytes));
}

Tensor to_tensor(const val& tensor) {
  Shape shape;
  const val sizes = tensor["shape"];
  for (size_t axis = 0; axis < sizes["length"].as<size_t>(); ++axis) {
    shape.push_back(static_cast<int64_t>(sizes[axis].as<double>()));
  }
  Tensor made = Tensor::zeros(static_cast<linnet_dtype>(tensor["code"].as<int>()), shape);
  const linnet_tensor_info info = made.info();
  view_of(info.data, info.byte_count).call<void>("set", tensor["bytes"]);
  return made;
}

val from_tensor(const Tensor& tensor) {
  const linnet_tensor_info info = tensor.info();
  val shape = val::array();
  for (size_t axis = 0; axis < info.rank; ++axis) {
    shape.set(axis, static_cast<double>(info.shape[axis]));
  }
  val made = val::object();
  made.set("dtype", std::string(linnet_dtype_name(info.dtype)));
  made.set("shape", shape);
  made.set("bytes", copy_of(info.data, info.byte_count));
  return made;
}

}  // namespace linnet::web

// Its place in the module's table, where JavaScript finds it without Emscripten's wrapper.
extern "C" EMSCRIPTEN_KEEPALIVE void* linnet_entry() {
  return reinterpret_cast<void*>(&linnet::web::serve);
}
