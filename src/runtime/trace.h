#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace linnet {

// One step of one run: a node of the optimised graph, on one kernel.
struct TraceEvent {
  std::string node;     // the model's name for it
  std::string op;       // "Conv", or what was fused: "LeakyRelu+Conv+Add"
  std::string backend;  // "cpu"
  std::string kernel;   // "toom-cook"; "loop" is the operator's plain reference loop
  std::string output;   // "float32[1, 430, 192]"
  int depth = 0;        // 1 for the members of a tiled chain, which follow it and share its time
  int step = 0;         // its place in the program
  double start_us = 0;  // on the steady clock
  double duration_us = 0;
  double flops = 0;           // of a contraction as defined, two per multiply-add; else 0
  double executed_flops = 0;  // fewer where a fast algorithm is used
  size_t output_bytes = 0;    // that it stores: none for a reshape, or inside a chain
};

struct Trace {
  std::vector<TraceEvent> events;
};

}  // namespace linnet
