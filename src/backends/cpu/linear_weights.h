// Reads the weights of a product from the checkpoint's own type and order.
#pragma once

#include <vector>

#include "backends/cpu/filter.h"
#include "ir/coded_elements.h"

namespace linnet::cpu {

// A Linear's matrices or a MatMul's right factor, also where it is the core of a Region.
std::vector<const Value*> weights_of(const Node& product);

// As float32, a few columns at a time.
class LinearWeights {
 public:
  explicit LinearWeights(const Node& node);

  int64_t depth() const { return matrices_[0].shape()[depth_first_ ? 0 : 1]; }
  int64_t columns() const { return columns_; }

  // They begin at column `range.begin`, and are valid until the next call.
  TapWeights read(Range range);

  // Whether their file says so, which saves decoding them to find out.
  bool is_known_dense() const;

  // Each matrix's codes, if all are stored in this form, along the depth, and with equal factors.
  std::vector<GroupedCodes> stored_codes(CodedElements::Form form) const;

 private:
  void widen(const Constant& matrix, int64_t first, int64_t count, float* target);

  std::vector<Constant> matrices_;
  bool depth_first_;
  int64_t columns_ = 0;
  std::vector<double> aligned_;  // room for any type
  std::vector<float> widened_;
  int64_t resident_ = 0;  // how many elements have been read since their pages were released
};

// What a product's kernel needs in each run, once it has packed the weights.
std::vector<const Value*> inputs_after_packing(const Node& region);

}  // namespace linnet::cpu
