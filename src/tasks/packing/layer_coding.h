// Codes whole layers.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/thread_pool.h"
#include "tasks/packing/layers.h"
#include "tasks/packing/rounding.h"

namespace linnet::packing {

using CodedTensors = std::map<std::string, lef::CodedTensor, std::less<>>;

// A layer's weights in memory, pruned as it says.
class LayerWeights {
 public:
  explicit LayerWeights(const Layer& layer);

  // That of its own type, which loses nothing.
  Precision own_precision() const;
  bool suits(const Precision& precision) const;

  // Leaves out the tensors that are best written as they are.
  CodedTensors code(const Precision& precision, const Compensation& compensation = {}) const;
  double estimate_bytes(const Precision& precision) const;

 private:
  const Layer& layer_;
  std::vector<WeightMatrix> matrices_;
  float largest_ = 0;
};

// Calls work(index) on the pool's threads, and throws what any call has thrown.
void for_each_index(ThreadPool& pool, size_t count, const std::function<void(size_t)>& work);

}  // namespace linnet::packing
