#include "linnet/base.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "api/arguments.h"
#include "api/guard.h"
#include "base/interrupt.h"
#include "base/listener.h"
#include "base/log.h"
#include "base/unicode.h"
#include "runtime/scheduler.h"

namespace linnet::api {
namespace {

using ErrorListener = Listener<linnet_status, const char*>;

static_assert(static_cast<int>(LogLevel::kOff) == LINNET_LOG_OFF);

// Of a fixed size, so that it works without memory and in a thread's last destructors. Paths and a
// model's names may be any bytes, but bindings rely on the text being UTF-8.
class LastError {
 public:
  LastError() = default;
  LastError(linnet_status status, std::initializer_list<std::string_view> parts) : status_(status) {
    size_t size = 0;
    for (std::string_view part : parts) {
      while (!part.empty()) {
        const std::string_view character = take_character(part);
        if (size + character.size() >= text_.size()) return;
        size += character.copy(text_.data() + size, character.size());
      }
    }
  }

  linnet_status status() const { return status_; }
  const char* message() const { return text_.data(); }

 private:
  linnet_status status_ = LINNET_OK;
  std::array<char, 4096> text_{};
};

thread_local LastError last_error;
thread_local uint64_t errors_set = 0;

class ExplainedCancellation : public Cancelled {
 public:
  explicit ExplainedCancellation(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

LogLevel level_of(linnet_log_level level, linnet_log_level highest) {
  if (level < LINNET_LOG_DEBUG || level > highest) {
    fail(ErrorCode::kInvalidArgument, "'level' is {}, and must be from 0 to {}",
         static_cast<int>(level), static_cast<int>(highest));
  }
  return static_cast<LogLevel>(level);
}

}  // namespace

linnet_status status_of(ErrorCode code) {
  static_assert(static_cast<int>(ErrorCode::kTimeout) + 1 == LINNET_ERROR_TIMEOUT);
  return static_cast<linnet_status>(static_cast<int>(code) + 1);
}

void fail_with(linnet_status status, const std::string& message) {
  if (status == LINNET_CANCELLED) throw ExplainedCancellation(message);
  const bool known = status > LINNET_OK && status <= LINNET_ERROR_TIMEOUT;
  throw Error(known ? static_cast<ErrorCode>(status - 1) : ErrorCode::kRuntime, message);
}

uint64_t error_count() { return errors_set; }

void check_callback(linnet_status status, std::string_view who, uint64_t errors_before) {
  if (status == LINNET_OK) return;
  const bool explained =
      errors_set > errors_before && last_error.status() == status && *last_error.message() != '\0';
  fail_with(status, fmt::format("{} failed: {}", who,
                                explained ? last_error.message() : linnet_status_name(status)));
}

linnet_status report(const char* function, linnet_status status, std::string_view message) {
  const LastError error(status, {function, ": ", message});
  last_error = error;
  ++errors_set;
  if (status == LINNET_CANCELLED) return status;
  // The callback's own calls may fail too.
  if (ErrorListener::tell(status, error.message())) last_error = error;
  return status;
}

linnet_status report_exception(const char* function) {
  try {
    throw;
  } catch (const Error& error) {
    return report(function, status_of(error.code()), error.what());
  } catch (const Cancelled& cancelled) {
    return report(function, LINNET_CANCELLED, cancelled.what());
  } catch (const Interrupted& interrupted) {
    return report(function, LINNET_CANCELLED, interrupted.what());
  } catch (const std::bad_alloc&) {
    return report(function, LINNET_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(function, LINNET_ERROR_OUT_OF_MEMORY, "a size is beyond any memory");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(function, LINNET_ERROR_IO, error.what());
  } catch (const std::exception& error) {
    return report(function, LINNET_ERROR_RUNTIME, error.what());
#ifdef __GLIBCXX__
  } catch (const abi::__forced_unwind&) {
    throw;  // pthread_exit in a callback, as Python does at exit; stopping it would abort
#endif
  } catch (...) {
    return report(function, LINNET_ERROR_RUNTIME, "a callback threw an exception");
  }
}

}  // namespace linnet::api

using linnet::api::guarded;

uint32_t linnet_version() { return LINNET_HEADER_VERSION; }

const char* linnet_version_string() { return LINNET_VERSION; }

const char* linnet_status_name(linnet_status status) {
  constexpr std::array kNames = {"ok",
                                 "invalid argument",
                                 "out of memory",
                                 "I/O error",
                                 "not implemented",
                                 "runtime error",
                                 "hardware error",
                                 "model error",
                                 "timeout",
                                 "cancelled"};
  const auto index = static_cast<size_t>(status);
  return index < kNames.size() ? kNames[index] : "unknown status";
}

linnet_status linnet_last_error() { return linnet::api::last_error.status(); }

const char* linnet_last_error_message() { return linnet::api::last_error.message(); }

linnet_status linnet_set_last_error(linnet_status status, const char* message) {
  const bool has_message = status != LINNET_OK && message != nullptr;
  linnet::api::last_error = {status, {has_message ? message : ""}};
  ++linnet::api::errors_set;
  return status;
}

linnet_status linnet_set_error_callback(linnet_error_callback callback, void* user,
                                        linnet_release_callback release) {
  return guarded(__func__, [&] {
    const auto data = std::make_shared<linnet::api::UserData>(user);
    linnet::api::ErrorListener::Function listener;
    if (callback != nullptr) {
      listener = [callback, data](linnet_status status, const char* message) {
        callback(status, message, data->get());
      };
    }
    linnet::api::ErrorListener::set(std::move(listener));
    data->adopt(release);
  });
}

linnet_status linnet_set_log_level(linnet_log_level level) {
  return guarded(__func__,
                 [&] { linnet::set_log_threshold(linnet::api::level_of(level, LINNET_LOG_OFF)); });
}

linnet_log_level linnet_get_log_level() {
  return static_cast<linnet_log_level>(linnet::log_threshold());
}

linnet_status linnet_set_log_callback(linnet_log_callback callback, void* user,
                                      linnet_release_callback release) {
  return guarded(__func__, [&] {
    const auto data = std::make_shared<linnet::api::UserData>(user);
    linnet::LogSink sink;
    if (callback != nullptr) {
      sink = [callback, data](linnet::LogLevel level, const std::string& message) {
        callback(static_cast<linnet_log_level>(level), message.c_str(), data->get());
      };
    }
    linnet::set_log_sink(std::move(sink));
    data->adopt(release);
  });
}

linnet_status linnet_log(linnet_log_level level, const char* message) {
  return guarded(__func__, [&] {
    linnet::log_message(linnet::api::level_of(level, LINNET_LOG_ERROR),
                        linnet::api::text_argument(message, "message"));
  });
}
