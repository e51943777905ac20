#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace linnet {

enum class ErrorCode : uint8_t {
  kInvalidArgument,  // the caller's tensors, names or options
  kOutOfMemory,
  kIo,
  kNotImplemented,
  kRuntime,
  kHardware,
  kModel,  // the model file is malformed or contradicts itself
  kTimeout,
};

// The one exception type. Its message is a sentence for the user, without the final full stop.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // The same error as "context: message".
  Error within(std::string_view context) const;

 private:
  ErrorCode code_;
  std::string message_;
};

[[noreturn]] void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args args);

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> format,
                       const Args&... args) {
  throw_formatted(code, format, fmt::make_format_args(args...));
}

// The system's words for an errno value.
std::string system_message(int error_number);

}  // namespace linnet
