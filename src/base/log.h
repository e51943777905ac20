#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace linnet {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError, kOff };

// Messages below this are dropped. It is kWarning at first.
LogLevel log_threshold();
void set_log_threshold(LogLevel level);

// Takes the messages in place of stderr, from any thread; an empty one restores stderr. What the
// sink itself logs goes to stderr.
using LogSink = std::function<void(LogLevel, const std::string&)>;
void set_log_sink(LogSink sink);

// False once an application has taken the messages, or turned warnings off.
bool logs_to_stderr();

// The sink may be an application's code, which may call Linnet: hold no lock.
void log_message(LogLevel level, std::string_view message);

// Tells the user of something that did not stop the work.
void warn(std::string_view message);

}  // namespace linnet
