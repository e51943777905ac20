// Turns plans into kernels that record their launches.
#pragma once

#include <set>
#include <unordered_map>

#include "backends/gpu/lower/plan.h"
#include "backends/gpu/resources.h"
#include "runtime/backend.h"

namespace linnet::gpu {

// For the nodes of one graph.
class KernelLoader {
 public:
  explicit KernelLoader(std::shared_ptr<Resources> resources) : resources_(std::move(resources)) {}

  CompiledKernel load(const Node& node, Plan plan);

  // Waits for the weights, and compiles the shaders side by side.
  void finish();

 private:
  std::shared_ptr<const Memory> send(std::span<const std::byte> bytes);
  std::shared_ptr<const Memory> constant(const Value& value);
  void flush();

  std::shared_ptr<Resources> resources_;
  std::unordered_map<const Value*, std::shared_ptr<const Memory>> constants_;
  std::vector<std::shared_ptr<const Memory>> targets_;  // of the uploads that wait
  std::unique_ptr<Queue> queue_;
  size_t waiting_bytes_ = 0;
  std::set<Resources::Code*> codes_;
};

}  // namespace linnet::gpu
