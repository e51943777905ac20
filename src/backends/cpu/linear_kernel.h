// Linear, whose weights are packed from the checkpoint's own type and order.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/filter.h"

namespace linnet::cpu {

bool is_tuned_linear(const Node& node);

// Reads the weights of a Linear as float32, a few columns at a time.
class LinearWeights {
 public:
  explicit LinearWeights(const Node& node);

  int64_t depth() const { return matrices_[0].shape[depth_first_ ? 0 : 1]; }
  int64_t columns() const { return columns_; }

  // They begin at column `range.begin`, and are valid until the next call.
  TapWeights read(Range range);

 private:
  std::vector<Tensor> matrices_;
  bool depth_first_;
  int64_t columns_ = 0;
  std::vector<float> widened_;
};

// What a Linear's kernel needs in each run, once it has packed the weights.
std::vector<const Value*> inputs_after_packing(const Node& region);

// Nothing if the weights are to be float32, or do not fit the storage that the node allows.
std::optional<CompiledKernel> lower_compact_linear(const Node& region,
                                                   const kernels::KernelTable& table, Arena& arena);

}  // namespace linnet::cpu
