#include "server/metrics.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <fstream>

namespace linnet::server {
namespace {

int64_t resident_bytes() {
  int64_t all_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  const std::lock_guard lock(mutex_);
  ++counts_[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  sum_ += seconds;
}

std::string Metrics::Histogram::lines(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  std::string text;
  int64_t count = 0;
  for (size_t index = 0; index < counts_.size(); ++index) {
    count += counts_[index];
    const std::string bound = index < kBounds.size() ? fmt::format("{}", kBounds[index]) : "+Inf";
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, bound, count);
  }
  return text + fmt::format("{0}_sum {1}\n{0}_count {2}\n", name, sum_, count);
}

Metrics::Metrics() : start_time_(static_cast<double>(std::time(nullptr))) {}

void Metrics::count_request(std::string_view route, int status) {
  const std::lock_guard lock(mutex_);
  ++requests_[{std::string(route), status}];
}

std::string Metrics::text(const Admission::Load& load) const {
  std::string text = heading("linnet_requests_total", "counter", "Requests that have ended.");
  int64_t cancelled = 0;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [labels, count] : requests_) {
      text += fmt::format("linnet_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", labels.first,
                          labels.second, count);
      if (labels.second == ClientGone::kStatus) cancelled += count;
    }
  }
  const auto add = [&](std::string_view name, double value, std::string_view help) {
    text += heading(name, name.ends_with("_total") ? "counter" : "gauge", help);
    text += fmt::format("{} {}\n", name, value);
  };
  add("linnet_requests_cancelled_total", cancelled, "Requests whose clients left or were dropped.");
  add("linnet_requests_active", load.active, "Requests that are being computed.");
  add("linnet_requests_queued", load.queued, "Requests that wait to begin.");
  add("linnet_requests_stalled", load.stalled, "Requests that go at their clients' pace.");
  add("linnet_connections", connections, "Open connections.");
  add("linnet_text_characters_total", characters, "Characters taken to be spoken.");
  add("linnet_audio_seconds_total", audio_seconds, "Audio made.");
  add("linnet_prompt_tokens_total", read_tokens, "Tokens of prompts and of texts to embed.");
  add("linnet_reused_tokens_total", reused_tokens, "Those that a kept context had read already.");
  add("linnet_completion_tokens_total", written_tokens, "Tokens written.");
  add("linnet_transcribed_seconds_total", transcribed_seconds, "Audio transcribed.");
  add("process_resident_memory_bytes", resident_bytes(), "Resident memory.");
  add("process_cpu_seconds_total", static_cast<double>(std::clock()) / CLOCKS_PER_SEC, "CPU time.");
  add("process_start_time_seconds", start_time_, "When the server started, since 1970.");

  const auto add_histogram = [&](std::string_view name, const Histogram& histogram,
                                 std::string_view help) {
    text += heading(name, "histogram", help) + histogram.lines(name);
  };
  add_histogram("linnet_queue_seconds", queue_seconds, "Time spent waiting to begin.");
  add_histogram("linnet_first_audio_seconds", first_audio_seconds,
                "From a request's text to its first audio, with any time in the queue.");
  add_histogram("linnet_first_token_seconds", first_token_seconds,
                "From a prompt to its first token, with any time in the queue.");
  return text;
}

}  // namespace linnet::server
