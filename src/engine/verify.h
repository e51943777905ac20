#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model.h"

namespace linnet {

struct Comparison {
  std::string value;    // its name in the model file
  std::string node;     // the node that computes it, as "Conv '/dec/conv_pre'"
  double error = 0;     // relative L2; infinite if the shapes differ
  std::string problem;  // empty if the value agrees
};

struct Verification {
  std::string device;
  int64_t nodes = 0;  // that did any work, after fusion
  int64_t nodes_on_device = 0;
  int64_t values_compared = 0;
  std::vector<Comparison> outputs;
  std::optional<Comparison> first_difference;  // in the order of the model's nodes
};

// Runs the model on `options.device` and on `reference`, and compares every value that both
// keep in memory.
Verification verify_model(const std::filesystem::path& path, const ModelOptions& options,
                          std::span<const NamedTensor> inputs, uint64_t seed, double tolerance);

}  // namespace linnet
