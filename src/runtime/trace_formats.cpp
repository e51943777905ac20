#include "runtime/trace_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <tuple>

#include "base/text_table.h"

namespace linnet {
namespace {

using Cells = std::vector<std::string>;

// Of several events.
struct Total {
  const TraceEvent* first = nullptr;
  int64_t calls = 0;
  double duration_us = 0;
  double flops = 0;
  size_t output_bytes = 0;  // the largest

  void add(const Total& other) {
    calls += other.calls;
    duration_us += other.duration_us;
    flops += other.flops;
    output_bytes = std::max(output_bytes, other.output_bytes);
  }
};

std::vector<Total> total_by_node(const Trace& trace) {
  // Nodes may have no names, or equal ones, so their places in the program tell them apart.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, int, int>;
  std::map<Key, size_t> rows;
  std::vector<Total> totals;
  for (const TraceEvent& event : trace.events) {
    const Key key(event.node, event.op, event.kernel, event.depth, event.step);
    const auto [row, is_new] = rows.emplace(key, totals.size());
    if (is_new) totals.push_back({&event});
    totals[row->second].add({&event, 1, event.duration_us, event.flops, event.output_bytes});
  }
  return totals;
}

double total_time_us(const Trace& trace) {
  double all_us = 0;
  for (const TraceEvent& event : trace.events) all_us += event.depth == 0 ? event.duration_us : 0;
  return all_us;
}

Cells heading(const Cells& labels) {
  Cells cells = {"  time ms", " share", "GFLOP/s", "   memory", "calls"};
  cells.insert(cells.end(), labels.begin(), labels.end());
  return cells;
}

Cells row_of(const Total& total, double all_us, const Cells& labels) {
  const bool has_rate = total.flops > 0 && total.duration_us > 0;
  Cells cells = {fmt::format("{:9.3f}", total.duration_us / 1e3),
                 fmt::format("{:5.1f}%", all_us > 0 ? 100 * total.duration_us / all_us : 0),
                 has_rate ? fmt::format("{:7.1f}", total.flops / total.duration_us / 1e3) : "",
                 total.output_bytes > 0 ? fmt::format("{:>9}", bytes_text(total.output_bytes)) : "",
                 fmt::format("{:5}", total.calls)};
  cells.insert(cells.end(), labels.begin(), labels.end());
  return cells;
}

Table nodes_table(std::span<const Total> totals, double all_us) {
  Table rows = {heading({"backend", "kernel", "op", "output", "node"})};
  for (const Total& total : totals) {
    const TraceEvent& event = *total.first;
    const std::string op = (event.depth > 0 ? "| " : "") + event.op;
    rows.push_back(
        row_of(total, all_us, {event.backend, event.kernel, op, event.output, event.node}));
  }
  return rows;
}

// Leaves out the events that others are parts of, so that no time counts twice.
Trace innermost(const Trace& trace) {
  Trace kept;
  for (size_t index = 0; index < trace.events.size(); ++index) {
    const bool has_parts = index + 1 < trace.events.size() &&
                           trace.events[index + 1].depth > trace.events[index].depth;
    if (!has_parts) kept.events.push_back(trace.events[index]);
  }
  return kept;
}

void sort_slowest_first(std::vector<Total>& totals) {
  std::ranges::sort(totals, {}, [](const Total& t) { return std::pair(-t.duration_us, t.first); });
}

std::vector<Total> total_by_kernel(const std::vector<Total>& nodes) {
  std::vector<Total> kernels;
  for (const Total& node : nodes) {
    const auto found = std::ranges::find(kernels, node.first->kernel,
                                         [](const Total& total) { return total.first->kernel; });
    (found != kernels.end() ? *found : kernels.emplace_back(Total{node.first})).add(node);
  }
  return kernels;
}

double from_nanoseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }
int64_t to_nanoseconds(double microseconds) { return std::llround(microseconds * 1e3); }

}  // namespace

std::string trace_table(const Trace& trace) {
  const double all_us = total_time_us(trace);
  Table rows = nodes_table(total_by_node(trace), all_us);
  rows.push_back({fmt::format("{:9.3f}", all_us / 1e3), "in all"});
  return format_table(rows);
}

std::string trace_summary(const Trace& trace, std::string_view full_list) {
  constexpr size_t kShownNodes = 30;
  const double all_us = total_time_us(trace);
  const Trace parts = innermost(trace);
  std::vector<Total> nodes = total_by_node(parts);
  sort_slowest_first(nodes);
  const size_t shown = std::min(nodes.size(), kShownNodes);
  const std::string title =
      shown == nodes.size()
          ? "Nodes, slowest first"
          : fmt::format("The slowest {} of {} nodes; {} lists all", shown, nodes.size(), full_list);

  std::vector<Total> kernels = total_by_kernel(nodes);
  sort_slowest_first(kernels);
  Table rows = {heading({"kernel"})};
  for (const Total& total : kernels) rows.push_back(row_of(total, all_us, {total.first->kernel}));
  rows.push_back({fmt::format("{:9.3f}", all_us / 1e3), "in all"});
  return format_section(title, nodes_table(std::span(nodes).first(shown), all_us)) +
         format_section("Kernels", rows);
}

void TraceWriter::add_step(const TraceEvent& event, int thread) {
  int64_t start = to_nanoseconds(event.start_us - origin_us_);
  int64_t duration = to_nanoseconds(event.duration_us);
  if (event.depth == 0) {
    next_member_ns_ = start;
    chain_end_ns_ = start + duration;
  } else {
    // A chain's members take turns, so they are shown one after another inside it.
    start = next_member_ns_;
    duration = std::min(duration, chain_end_ns_ - start);
    next_member_ns_ += duration;
  }
  add(event.op, event.backend, start, duration, thread,
      Json::object({{"node", event.node},
                    {"kernel", event.kernel},
                    {"output", event.output},
                    {"output_bytes", event.output_bytes},
                    {"flops", event.flops},
                    {"executed_flops", event.executed_flops}}));
}

void TraceWriter::add_span(std::string_view name, std::string_view category, double start_us,
                           double duration_us, int thread) {
  add(name, category, to_nanoseconds(start_us - origin_us_), to_nanoseconds(duration_us), thread,
      Json::object({}));
}

void TraceWriter::add(std::string_view name, std::string_view category, int64_t start_ns,
                      int64_t duration_ns, int thread, const Json& arguments) {
  events_.push_back(Json::object({{"name", name},
                                  {"cat", category},
                                  {"ph", "X"},
                                  {"ts", from_nanoseconds(start_ns)},
                                  {"dur", from_nanoseconds(duration_ns)},
                                  {"pid", 1},
                                  {"tid", thread},
                                  {"args", arguments}}));
}

Json TraceWriter::json() const {
  return Json::object({{"traceEvents", events_}, {"displayTimeUnit", "ms"}});
}

Json trace_json(const Trace& trace) {
  TraceWriter writer(trace.events.empty() ? 0 : trace.events.front().start_us);
  for (const TraceEvent& event : trace.events) writer.add_step(event, 1);
  return writer.json();
}

}  // namespace linnet
