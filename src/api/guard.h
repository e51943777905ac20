#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "linnet/base.h"

namespace linnet::api {

// Turns the exception being handled into a status, sets the thread's last error and tells the
// error callback. Hold no lock.
linnet_status report_exception(const char* function);

// The same for a failure that is no exception.
linnet_status report(const char* function, linnet_status status, std::string_view message);

// The body of every C function: `return guarded(__func__, [&] { ... });`. The body returns nothing,
// or a status that has been reported already.
template <typename Body>
linnet_status guarded(const char* function, Body&& body) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return LINNET_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_exception(function);
  }
}

linnet_status status_of(ErrorCode code);

// Throws what `guarded` turns into `status`, which may be LINNET_CANCELLED.
[[noreturn]] void fail_with(linnet_status status, const std::string& message);

// How often this thread's last error has been set.
uint64_t error_count();

// Throws unless an application's callback, `who`, returned LINNET_OK. The message is the thread's
// last error, if that has been set since error_count() was `errors_before`.
void check_callback(linnet_status status, std::string_view who, uint64_t errors_before = 0);

// Calls one and checks it, so that an earlier failure is not taken for its explanation.
template <typename Callback, typename... Args>
void call_back(std::string_view who, Callback callback, Args... args) {
  const uint64_t errors_before = error_count();
  check_callback(callback(args...), who, errors_before);
}

// An application's `user` pointer, released with the last reference to this. A function that fails
// must not release it, so call `adopt` once nothing more can throw.
class UserData {
 public:
  explicit UserData(void* user) : user_(user) {}
  UserData(const UserData&) = delete;
  UserData& operator=(const UserData&) = delete;
  ~UserData() {
    if (release_ != nullptr) release_(user_);
  }

  void* get() const { return user_; }
  void adopt(linnet_release_callback release) { release_ = release; }

 private:
  void* user_;
  linnet_release_callback release_ = nullptr;
};

}  // namespace linnet::api
