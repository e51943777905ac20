#include "runtime/profiler.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/error.h"
#include "base/log.h"
#include "base/text_table.h"
#include "runtime/trace_formats.h"

namespace linnet {
namespace {

// Unlike the system's ids, these are not used again when a thread ends.
int this_thread() {
  static std::atomic<int> threads = 0;
  thread_local const int number = ++threads;
  return number;
}

TraceEvent named_event(std::string_view name, std::string_view category) {
  return {.op = std::string(name), .backend = std::string(category)};
}

// The totals of the spans that are not steps, by name.
Table span_totals(const std::vector<TimedSpan>& spans) {
  using Name = std::pair<std::string_view, std::string_view>;
  struct Total {
    Name name;
    int64_t calls = 0;
    double sum_us = 0;
    double longest_us = 0;
  };
  std::map<Name, size_t> places;
  std::vector<Total> totals;
  for (const TimedSpan& span : spans) {
    if (span.is_step) continue;
    const auto [place, is_new] =
        places.emplace(Name(span.event.backend, span.event.op), totals.size());
    if (is_new) totals.push_back({place->first});
    Total& total = totals[place->second];
    ++total.calls;
    total.sum_us += span.event.duration_us;
    total.longest_us = std::max(total.longest_us, span.event.duration_us);
  }
  if (totals.empty()) return {};
  std::ranges::sort(totals, {}, [](const Total& t) { return std::pair(-t.sum_us, t.name); });

  const auto milliseconds = [](double us) { return fmt::format("{:9.3f}", us / 1e3); };
  Table rows = {{"  time ms", "  mean ms", "   max ms", "calls", "category", "name"}};
  for (const Total& total : totals) {
    rows.push_back({milliseconds(total.sum_us),
                    milliseconds(total.sum_us / static_cast<double>(total.calls)),
                    milliseconds(total.longest_us), fmt::format("{:5}", total.calls),
                    std::string(total.name.first), std::string(total.name.second)});
  }
  return rows;
}

}  // namespace

std::string Timeline::report() const {
  std::string text = fmt::format("{} spans", spans.size());
  if (dropped > 0) text += fmt::format(", after {} that were dropped", dropped);
  text += '\n' + format_section("Spans, slowest first", span_totals(spans));
  Trace steps;
  for (const TimedSpan& span : spans) {
    if (span.is_step) steps.events.push_back(span.event);
  }
  return steps.events.empty() ? text : text + trace_summary(steps, "the trace");
}

std::string Timeline::trace() const {
  TraceWriter writer(origin_us);
  for (const TimedSpan& span : spans) {
    const TraceEvent& event = span.event;
    if (span.is_step) {
      writer.add_step(event, span.thread);
    } else {
      writer.add_span(event.op, event.backend, event.start_us, event.duration_us, span.thread);
    }
  }
  return writer.json().text() + '\n';
}

double Profiler::now_us() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

void Profiler::begin(std::string_view name, std::string_view category) {
  if (name.size() > kMaxNameBytes) {
    fail(ErrorCode::kInvalidArgument, "a span's name has {} bytes, and the limit is {}",
         name.size(), kMaxNameBytes);
  }
  TraceEvent event = named_event(name, category);
  const std::lock_guard lock(mutex_);
  std::vector<TraceEvent>& open = open_[this_thread()];
  if (open.size() == kMaxDepth) {
    fail(ErrorCode::kInvalidArgument, "this thread has {} spans open, the limit; end some",
         kMaxDepth);
  }
  open.emplace_back(std::move(event)).start_us = now_us();
}

void Profiler::end() {
  const double end_us = now_us();
  const std::lock_guard lock(mutex_);
  if (open_depth() == 0) fail(ErrorCode::kInvalidArgument, "this thread has no open span");
  std::vector<TraceEvent>& open = open_[this_thread()];
  TraceEvent event = std::move(open.back());
  open.pop_back();
  if (open.empty()) open_.erase(this_thread());
  event.duration_us = end_us - event.start_us;
  keep({std::move(event), false, this_thread(), open_depth()});
}

void Profiler::add_span(std::string_view name, std::string_view category, double start_us,
                        double end_us) {
  TraceEvent event = named_event(name, category);
  event.start_us = start_us;
  event.duration_us = end_us - start_us;
  const std::lock_guard lock(mutex_);
  keep({std::move(event), false, this_thread(), open_depth()});
}

void Profiler::add_steps(const Trace& trace) {
  const std::lock_guard lock(mutex_);
  const int depth = open_depth();
  double next_member_us = 0;
  for (TraceEvent event : trace.events) {
    // A chain's members take turns; they are laid end to end inside it.
    if (event.depth > 0) event.start_us = next_member_us;
    next_member_us = event.start_us + (event.depth > 0 ? event.duration_us : 0);
    const int event_depth = depth + event.depth;
    keep({std::move(event), true, this_thread(), event_depth});
  }
}

Timeline Profiler::timeline() const {
  const std::lock_guard lock(mutex_);
  // Members whose chain has been dropped go with it.
  const auto first = std::ranges::find(spans_, 0, [](const TimedSpan& s) { return s.event.depth; });
  return {origin_us_, {first, spans_.end()}, dropped_ + (first - spans_.begin())};
}

void Profiler::clear() {
  const std::lock_guard lock(mutex_);
  spans_.clear();
  dropped_ = 0;
}

int Profiler::open_depth() const {
  const auto open = open_.find(this_thread());
  return open != open_.end() ? static_cast<int>(open->second.size()) : 0;
}

void Profiler::keep(TimedSpan span) {
  spans_.push_back(std::move(span));
  if (spans_.size() <= capacity_) return;
  spans_.pop_front();
  ++dropped_;
}

ScopedSpan::ScopedSpan(Profiler* profiler, std::string_view name, std::string_view category)
    : profiler_(profiler) {
  if (profiler_ != nullptr) profiler_->begin(name, category);
}

ScopedSpan::~ScopedSpan() {
  try {
    if (profiler_ != nullptr) profiler_->end();
  } catch (const std::exception& error) {
    log_message(LogLevel::kError, error.what());  // a callback has ended it, or memory ran out
  }
}

}  // namespace linnet
