#include "base/os/script.h"

#include <emscripten/val.h>

#include "base/error.h"

using emscripten::val;

// In bindings/js/native/library.js. It suspends the call until the promise has settled.
extern "C" emscripten::EM_VAL linnet_wait_for(emscripten::EM_VAL promise);

namespace linnet::script {
namespace {

struct Converter {
  val operator()(double number) const { return val(number); }
  val operator()(std::string_view text) const { return val(std::string(text)); }
  val operator()(std::span<const std::byte> bytes) const {
    return val(emscripten::typed_memory_view(bytes.size(),
                                             reinterpret_cast<const uint8_t*>(bytes.data())));
  }
};

// An exception of JavaScript's would pass through C++ unseen, so the answer carries any failure.
val ask(const char* service, const char* method, std::initializer_list<Argument> arguments) {
  val list = val::array();
  for (const Argument& argument : arguments)
    list.call<void>("push", std::visit(Converter(), argument));
  return val::module_property("serve")(val(service), val(method), list);
}

}  // namespace

Answer call(const char* service, const char* method, std::initializer_list<Argument> arguments) {
  val answer = ask(service, method, arguments);
  if (!answer["then"].isUndefined())
    answer = val::take_ownership(linnet_wait_for(answer.as_handle()));
  if (const val failure = answer["failure"]; failure.isString()) {
    const auto code = answer["code"].as<std::string>();
    throw Error(code == "out-of-memory"      ? ErrorCode::kOutOfMemory
                : code == "invalid-argument" ? ErrorCode::kInvalidArgument
                                             : ErrorCode::kHardware,
                failure.as<std::string>());
  }
  const val value = answer["value"];
  return {value.isNumber() ? value.as<double>() : 0,
          value.isString() ? value.as<std::string>() : ""};
}

void release(const char* service, const char* method, double handle) noexcept {
  ask(service, method, {handle});
}

}  // namespace linnet::script
