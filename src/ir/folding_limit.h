#pragma once

#include <cstdint>

namespace linnet {

struct Node;

// While it lives, this thread leaves some work on large constants in the graph. That keeps a graph
// small that is to be stored, and whoever loads it folds the rest.
class FoldingLimit {
 public:
  static constexpr int64_t kLargeElements = 4096;

  enum class Keeps : uint8_t {
    kSizes,    // nothing is folded into more bytes
    kTensors,  // nothing is folded at all
  };

  explicit FoldingLimit(Keeps keeps);
  ~FoldingLimit();
  FoldingLimit(const FoldingLimit&) = delete;
  FoldingLimit& operator=(const FoldingLimit&) = delete;

  // For a node whose inputs are all constant.
  static bool forbids(const Node& node);

 private:
  Keeps keeps_;
  const FoldingLimit* outer_;
};

}  // namespace linnet
