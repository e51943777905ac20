#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

// Checks of a C function's arguments. `name` is the parameter's, for the message.
namespace linnet::api {

[[noreturn]] void fail_null(std::string_view name);
void check_array(const void* data, size_t count, size_t element_size, std::string_view name);
void check_index(size_t index, size_t count, std::string_view things);
void read_versioned(const void* given, void* known, size_t known_size, std::string_view name);
void clear_versioned(void* result, std::string_view name);
void write_versioned(void* result, const void* known, size_t known_size);

// Any pointer, to a function too, that must not be null.
template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail_null(name);
  return pointer;
}

inline std::string_view text_argument(const char* text, std::string_view name) {
  return required(text, name);
}

// Null is allowed if `count` is 0.
template <typename T>
std::span<T> array_argument(T* data, size_t count, std::string_view name) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle
  check_array(static_cast<const void*>(data), count, sizeof(T), name);
  return {data, count};
}

// Clears a result. Call it before anything else that can fail, and assign to it last.
template <typename T>
T& result_argument(T* result, std::string_view name) {
  return *required(result, name) = T{};
}

// The caller's options over `defaults`. An older, shorter struct keeps the defaults that it lacks.
// A newer one is accepted if all that this version does not know of is zero. So a field that is
// added must default to zero, begin at the old size, and leave no padding.
template <typename Options>
Options read_options(const Options* given, Options defaults, std::string_view name = "options") {
  static_assert(std::is_trivially_copyable_v<Options> && offsetof(Options, struct_size) == 0);
  if (given != nullptr) read_versioned(given, &defaults, sizeof defaults, name);
  return defaults;
}

// A result that begins with struct_size. Making this clears it; assigning writes as much as fits.
template <typename Struct>
class StructResult {
 public:
  StructResult(Struct* result, std::string_view name) : result_(result) {
    static_assert(std::is_trivially_copyable_v<Struct> && offsetof(Struct, struct_size) == 0);
    clear_versioned(result, name);
  }

  // `value.struct_size` is ignored.
  void set(const Struct& value) const { write_versioned(result_, &value, sizeof value); }

 private:
  Struct* result_;
};

}  // namespace linnet::api
