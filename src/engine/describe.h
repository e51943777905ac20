#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/model.h"
#include "ir/graph.h"

namespace linnet {

// What the passes make of a model on the device of some options.
struct Optimization {
  std::string text_before;
  std::string text_after;
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  std::vector<Rewrite> rewrites;
};

// Throws if the graph depends on the run.
Optimization describe_optimization(const ModelSource& source, const ModelOptions& options);

// The graph as the device runs it, then how often each rewrite was applied, and each refusal.
std::string describe_optimized(const std::filesystem::path& path, const ModelOptions& options);

}  // namespace linnet
