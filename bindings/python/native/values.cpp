#include "values.h"

#include <algorithm>

namespace linnet::python {
namespace {

template <typename Names>
std::string listed(const Names& names) {
  std::string list;
  for (const std::string_view name : names) {
    list += (list.empty() ? "'" : ", '") + std::string(name) + "'";
  }
  return list;
}

}  // namespace

std::string_view bytes_of(nb::handle value, std::string_view name) {
  if (nb::isinstance<nb::bytes>(value)) {
    return {PyBytes_AsString(value.ptr()), static_cast<size_t>(PyBytes_Size(value.ptr()))};
  }
  if (!nb::isinstance<nb::str>(value)) {
    const std::string type = nb::type_name(value.type()).c_str();
    throw nb::type_error((std::string(name) + " must be a str, not " + type).c_str());
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

const char* text_of(nb::handle value, std::string_view name) {
  const std::string_view text = bytes_of(value, name);
  if (text.find('\0') != std::string_view::npos) {
    fail(LINNET_ERROR_INVALID_ARGUMENT, std::string(name) + " holds a NUL character");
  }
  return text.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): Python ends it with 0
}

std::vector<const char*> texts_of(const nb::tuple& values, std::string_view name) {
  std::vector<const char*> texts;
  for (const nb::handle value : values) texts.push_back(text_of(value, name));
  return texts;
}

nb::str decoded(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (result == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

nb::object Options::take(const char* key) {
  asked_.emplace_back(key);
  return given_.get(key, nb::none());
}

void Options::read(const char* key, const char*& field) {
  const nb::object value = take(key);
  if (!value.is_none()) field = text_of(value, "'" + std::string(key) + "'");
}

void Options::refuse(const char* key, nb::handle value, const std::string& wanted) {
  fail(LINNET_ERROR_INVALID_ARGUMENT,
       "'" + std::string(key) + "' must be " + wanted + ", not " + nb::repr(value).c_str());
}

int Options::index_of(const char* key, std::initializer_list<std::string_view> names) {
  const nb::object value = take(key);
  if (value.is_none()) return -1;
  const std::string_view given = nb::isinstance<nb::str>(value) ? bytes_of(value, key) : "";
  const auto* found = std::ranges::find(names, given);
  if (found == names.end()) refuse(key, value, "one of " + listed(names));
  return static_cast<int>(found - names.begin());
}

linnet_model_options Options::read_model_options() {
  linnet_model_options options = LINNET_MODEL_OPTIONS_INIT;
  bool allows_fallback = true;
  bool uses_cache = true;
  int precision = 0;
  read("device", options.device);
  read("threads", options.threads);
  choose("precision", precision, {"f32", "f16", "bf16"});
  read("fallback", allows_fallback);
  read("cache", uses_cache);
  read("max_weight_bytes", options.max_weight_bytes);
  options.no_fallback = !allows_fallback;
  if (!uses_cache) options.flags |= LINNET_MODEL_NO_CACHE;
  if (precision != 0) options.flags |= precision == 1 ? LINNET_MODEL_F16 : LINNET_MODEL_BF16;
  const std::string_view device = options.device != nullptr ? options.device : "cpu";
  if (device != "cpu" && device != "reference") begin_gpu_use();
  return options;
}

linnet_weights Options::read_weights() {
  linnet_weights weights = LINNET_WEIGHTS_AS_STORED;
  choose("weights", weights, {"f32", "f16", "bf16", "int8", "int4"}, LINNET_WEIGHTS_F32);
  return weights;
}

void Options::finish() const {
  for (const auto [key, value] : given_) {
    const std::string name = nb::str(key).c_str();
    if (std::ranges::find(asked_, name) != asked_.end()) continue;
    throw nb::type_error(("there is no option '" + name + "', only " + listed(asked_)).c_str());
  }
}

}  // namespace linnet::python
