#pragma once

#include <string>

#include "json.h"
#include "runtime/trace.h"

namespace linnet::cli {

// A row for each node, in the order of running. The times of several runs are added.
std::string trace_table(const Trace& trace);

// The slowest nodes, and then the totals of each kernel.
std::string trace_summary(const Trace& trace);

// Chrome's Trace Event Format, which Perfetto opens.
Json trace_json(const Trace& trace);

}  // namespace linnet::cli
