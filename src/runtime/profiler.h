#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/trace.h"

namespace linnet {

struct TimedSpan {
  // Unless this is a step, only the times, `op` (the name) and `backend` (the category) are set.
  TraceEvent event;
  bool is_step = false;
  int thread = 0;  // from 1, in the order in which threads first met a profiler
  int depth = 0;   // how many spans of its thread were open around it
};

// What a Profiler held at one moment.
struct Timeline {
  double origin_us = 0;
  std::vector<TimedSpan> spans;  // in the order of their ends, but a chain before its members
  uint64_t dropped = 0;

  std::string report() const;
  std::string trace() const;  // for Perfetto
};

// Collects timed spans from any thread, and keeps the latest `capacity` of them.
class Profiler {
 public:
  static constexpr size_t kDefaultCapacity = 100'000;
  static constexpr size_t kMaxDepth = 256;
  static constexpr size_t kMaxNameBytes = 1024;

  static double now_us();  // on the clock of a TraceEvent

  explicit Profiler(size_t capacity = kDefaultCapacity) : capacity_(capacity) {}

  // Spans nest within a thread.
  void begin(std::string_view name, std::string_view category);
  void end();

  // These count as the calling thread's.
  void add_span(std::string_view name, std::string_view category, double start_us, double end_us);
  void add_steps(const Trace& trace);

  Timeline timeline() const;
  void clear();  // open spans stay open

 private:
  int open_depth() const;
  void keep(TimedSpan span);

  const size_t capacity_;
  const double origin_us_ = now_us();
  mutable std::mutex mutex_;
  std::deque<TimedSpan> spans_;
  std::map<int, std::vector<TraceEvent>> open_;  // by thread
  uint64_t dropped_ = 0;
};

// A span that lasts as long as this does, on one thread. `profiler` may be null.
class ScopedSpan {
 public:
  ScopedSpan(Profiler* profiler, std::string_view name, std::string_view category);
  ~ScopedSpan();
  ScopedSpan(const ScopedSpan&) = delete;
  ScopedSpan& operator=(const ScopedSpan&) = delete;

 private:
  Profiler* profiler_;
};

}  // namespace linnet
