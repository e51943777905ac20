#include "base/log.h"

#include <array>
#include <atomic>
#include <cstdio>

#include "base/listener.h"
#include "base/muted_log.h"

namespace linnet {
namespace {

using LogListener = Listener<LogLevel, const std::string&>;

constexpr std::array kLevelNames = {"debug", "info", "warning", "error"};

std::atomic<LogLevel> threshold = LogLevel::kWarning;
thread_local int mutings = 0;

}  // namespace

MutedLog::MutedLog() { ++mutings; }
MutedLog::~MutedLog() { --mutings; }

LogLevel log_threshold() { return threshold; }

void set_log_threshold(LogLevel level) { threshold = level; }

void set_log_sink(LogSink sink) { LogListener::set(std::move(sink)); }

bool logs_to_stderr() { return threshold <= LogLevel::kWarning && !LogListener::is_set(); }

void log_message(LogLevel level, std::string_view message) {
  if (level < threshold || mutings > 0) return;
  const std::string text(message);
  if (LogListener::tell(level, text)) return;
  std::fprintf(stderr, "linnet: %s: %s\n", kLevelNames.at(static_cast<size_t>(level)),
               text.c_str());
}

void warn(std::string_view message) { log_message(LogLevel::kWarning, message); }

}  // namespace linnet
