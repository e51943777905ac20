// Texts, keyword options and records, between Python and C.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "calls.h"
#include "linnet/language.h"

namespace linnet::python {

// The UTF-8 of a str, or the contents of a bytes, valid while that object is. Errors begin with
// `name`.
std::string_view bytes_of(nb::handle value, std::string_view name);
// The same, if it has no zero byte.
const char* text_of(nb::handle value, std::string_view name);
std::vector<const char*> texts_of(const nb::tuple& values, std::string_view name);

// What is not UTF-8 becomes U+FFFD.
nb::str decoded(std::string_view text);

inline void add_fields(nb::dict& /*fields*/) {}

template <typename Value, typename... Rest>
void add_fields(nb::dict& fields, const char* key, const Value& value, const Rest&... rest) {
  if constexpr (std::is_same_v<Value, const char*>) {
    fields[key] = value != nullptr ? nb::object(decoded(value)) : nb::none();
  } else {
    fields[key] = value;
  }
  add_fields(fields, rest...);
}

// A dict of keys and values, which alternate.
template <typename... Parts>
nb::dict record(const Parts&... parts) {
  nb::dict fields;
  add_fields(fields, parts...);
  return fields;
}

template <typename Element>
nb::list list_of(const Element* elements, size_t count) {
  nb::list list;
  for (size_t index = 0; index < count; ++index) list.append(elements[index]);
  return list;
}

// The result of a quick C function whose last parameter is a struct that begins with its size.
template <typename Result, typename Function, typename... Args>
Result struct_of(Function function, Args... args) {
  Result result = {.struct_size = sizeof(Result)};
  check(function(args..., &result));
  return result;
}

// Fills C structs from keyword arguments. One that is missing or None leaves its field as it is.
// The texts that it gives live as long as it does.
class Options {
 public:
  explicit Options(nb::dict given) : given_(std::move(given)) {}

  nb::object take(const char* key);

  void read(const char* key, const char*& field);

  template <typename Number>
  void read(const char* key, Number& field) {
    const nb::object value = take(key);
    if (value.is_none() || nb::try_cast(value, field)) return;
    refuse(key, value,
           std::is_same_v<Number, bool>       ? "True or False"
           : std::is_floating_point_v<Number> ? "a number"
           : std::is_signed_v<Number>         ? "a whole number of a usual size"
                                              : "a whole number from 0 up");
  }

  // `names` are those of the enum's values, from `first` on.
  template <typename Enum>
  void choose(const char* key, Enum& field, std::initializer_list<std::string_view> names,
              int first = 0) {
    if (const int index = index_of(key, names); index >= 0) {
      field = static_cast<Enum>(first + index);
    }
  }

  linnet_model_options read_model_options();
  linnet_weights read_weights();

  // Raises TypeError for a key that nothing has asked for.
  void finish() const;

 private:
  [[noreturn]] static void refuse(const char* key, nb::handle value, const std::string& wanted);
  int index_of(const char* key, std::initializer_list<std::string_view> names);

  nb::dict given_;
  std::vector<std::string_view> asked_;
};

}  // namespace linnet::python
