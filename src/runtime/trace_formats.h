#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "runtime/trace.h"

namespace linnet {

// A row for each node, in the order of running. The times of several runs are added.
std::string trace_table(const Trace& trace);

// The slowest nodes, and then the totals of each kernel. `full_list` names what shows the rest.
std::string trace_summary(const Trace& trace, std::string_view full_list);

// Chrome's Trace Event Format, which Perfetto opens.
class TraceWriter {
 public:
  explicit TraceWriter(double origin_us) : origin_us_(origin_us) {}

  // A chain's members must follow it directly.
  void add_step(const TraceEvent& event, int thread);
  void add_span(std::string_view name, std::string_view category, double start_us,
                double duration_us, int thread);

  Json json() const;

 private:
  void add(std::string_view name, std::string_view category, int64_t start_ns, int64_t duration_ns,
           int thread, const Json& arguments);

  double origin_us_;
  int64_t next_member_ns_ = 0;
  int64_t chain_end_ns_ = 0;
  std::vector<Json> events_;
};

// All of `trace`, on one thread.
Json trace_json(const Trace& trace);

}  // namespace linnet
