#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace linnet::tokenizers {

// How much the steps of one stage may write, together. Each may lengthen what the one before it
// wrote, so a few of them could otherwise turn one letter into gigabytes.
class Allowance {
 public:
  static constexpr uint64_t kMaxGrowth = 256;

  explicit Allowance(size_t input_bytes = 0) { earn(input_bytes); }

  void earn(size_t input_bytes) { left_ += kMaxGrowth * (uint64_t{input_bytes} + 1); }

  void spend(size_t bytes) {
    if (bytes > left_) {
      fail(ErrorCode::kModel,
           "the tokenizer's steps make the text over {} times as long, the limit", kMaxGrowth);
    }
    left_ -= bytes;
  }

 private:
  uint64_t left_ = 4096;  // for prefixes
};

}  // namespace linnet::tokenizers
