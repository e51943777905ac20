#include "trace_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "print.h"

namespace linnet::cli {
namespace {

struct Total {
  const TraceEvent* first = nullptr;
  int64_t calls = 0;
  double duration_us = 0;
  double flops = 0;
};

std::vector<Total> total_by_node(const Trace& trace) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, int>;
  std::map<Key, size_t> rows;
  std::vector<Total> totals;
  for (const TraceEvent& event : trace.events) {
    const auto [row, is_new] =
        rows.emplace(Key(event.node, event.op, event.kernel, event.depth), totals.size());
    if (is_new) totals.push_back({&event});
    Total& total = totals[row->second];
    ++total.calls;
    total.duration_us += event.duration_us;
    total.flops += event.flops;
  }
  return totals;
}

double from_nanoseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }
int64_t to_nanoseconds(double microseconds) { return std::llround(microseconds * 1e3); }

}  // namespace

std::string trace_table(const Trace& trace) {
  double all_us = 0;
  for (const TraceEvent& event : trace.events) all_us += event.depth == 0 ? event.duration_us : 0;

  Table rows = {
      {"  time ms", " share", "GFLOP/s", "calls", "backend", "kernel", "op", "output", "node"}};
  for (const Total& total : total_by_node(trace)) {
    const TraceEvent& event = *total.first;
    const bool has_rate = total.flops > 0 && total.duration_us > 0;
    rows.push_back({fmt::format("{:9.3f}", total.duration_us / 1e3),
                    fmt::format("{:5.1f}%", all_us > 0 ? 100 * total.duration_us / all_us : 0),
                    has_rate ? fmt::format("{:7.1f}", total.flops / total.duration_us / 1e3) : "",
                    fmt::format("{:5}", total.calls), event.backend, event.kernel,
                    (event.depth > 0 ? "| " : "") + event.op, event.output, event.node});
  }
  rows.push_back({fmt::format("{:9.3f}", all_us / 1e3), "in all"});
  return format_table(rows);
}

Json trace_json(const Trace& trace) {
  std::vector<Json> events;
  // A chain's members take turns, so they are shown one after another inside it.
  int64_t next_member = 0;
  int64_t chain_end = 0;
  for (const TraceEvent& event : trace.events) {
    int64_t start = to_nanoseconds(event.start_us - trace.events.front().start_us);
    int64_t duration = to_nanoseconds(event.duration_us);
    if (event.depth == 0) {
      next_member = start;
      chain_end = start + duration;
    } else {
      start = next_member;
      duration = std::min(duration, chain_end - start);
      next_member += duration;
    }
    const Json arguments = Json::object({{"node", event.node},
                                         {"kernel", event.kernel},
                                         {"output", event.output},
                                         {"flops", event.flops},
                                         {"executed_flops", event.executed_flops}});
    events.push_back(Json::object({{"name", event.op},
                                   {"cat", event.backend},
                                   {"ph", "X"},
                                   {"ts", from_nanoseconds(start)},
                                   {"dur", from_nanoseconds(duration)},
                                   {"pid", 1},
                                   {"tid", 1},
                                   {"args", arguments}}));
  }
  return Json::object({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace linnet::cli
