// Errors as exceptions, ownership of handles, and logs. See linnet/base.h.
#ifndef LINNET_CPP_BASE_HPP
#define LINNET_CPP_BASE_HPP

#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "linnet/base.h"

namespace linnet {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(linnet_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  linnet_status status() const noexcept { return status_; }

 private:
  linnet_status status_;
};

// Throws if the C function that has just returned `status` failed.
inline void check(linnet_status status) {
  if (status != LINNET_OK) throw Error(status, linnet_last_error_message());
}

// Owns a C handle. It can be moved, which leaves it empty; using an empty one throws.
template <typename T, linnet_status (*Destroy)(T*)>
class Handle {
 public:
  Handle() = default;
  explicit Handle(T* owned) noexcept : handle_(owned) {}
  Handle(Handle&& other) noexcept : handle_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Handle() { reset(); }

  T* get() const noexcept { return handle_; }
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  [[nodiscard]] T* release() noexcept { return std::exchange(handle_, nullptr); }
  void reset(T* owned = nullptr) noexcept {
    if (T* old = std::exchange(handle_, owned)) Destroy(old);
  }

 private:
  T* handle_ = nullptr;
};

namespace detail {

// The result of a C function that gives it through its last parameter.
template <typename Result, typename Function, typename... Args>
Result result_of(Function function, Args... args) {
  Result result{};
  check(function(args..., &result));
  return result;
}

// The same for a result that begins with struct_size.
template <typename Result, typename Function, typename... Args>
Result struct_of(Function function, Args... args) {
  Result result{};
  result.struct_size = sizeof result;
  check(function(args..., &result));
  return result;
}

// Runs the body of a callback. An exception becomes a status and the thread's last error.
template <typename Body>
linnet_status shielded(Body&& body) noexcept {
  try {
    body();
    return LINNET_OK;
  } catch (const Error& error) {
    return linnet_set_last_error(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return linnet_set_last_error(LINNET_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return linnet_set_last_error(LINNET_ERROR_RUNTIME, error.what());
  } catch (...) {
    return linnet_set_last_error(LINNET_ERROR_RUNTIME, "an unknown exception");
  }
}

// A linnet_release_callback for an object from `new`.
template <typename T>
void delete_user(void* user) {
  delete static_cast<T*>(user);
}

template <typename Code, typename Setter>
void set_listener(Setter set, std::function<void(Code, std::string_view)> listener) {
  using Listener = decltype(listener);
  if (!listener) return check(set(nullptr, nullptr, nullptr));
  const auto call = [](Code code, const char* message, void* user) {
    shielded([&] { (*static_cast<Listener*>(user))(code, message); });
  };
  auto* user = new Listener(std::move(listener));
  const linnet_status status = set(call, user, delete_user<Listener>);
  if (status != LINNET_OK) delete user;
  check(status);
}

}  // namespace detail

inline std::string_view version() { return linnet_version_string(); }

inline linnet_log_level log_level() { return linnet_get_log_level(); }
inline void set_log_level(linnet_log_level level) { check(linnet_set_log_level(level)); }
inline void write_log(linnet_log_level level, const std::string& message) {
  check(linnet_log(level, message.c_str()));
}

// An empty function restores the default. What these callbacks throw is dropped.
inline void set_log_callback(std::function<void(linnet_log_level, std::string_view)> callback) {
  detail::set_listener(linnet_set_log_callback, std::move(callback));
}
inline void set_error_callback(std::function<void(linnet_status, std::string_view)> callback) {
  detail::set_listener(linnet_set_error_callback, std::move(callback));
}

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_BASE_HPP
