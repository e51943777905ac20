#include "ir/folding_limit.h"

#include <utility>

#include "ir/graph.h"

namespace linnet {
namespace {

thread_local const FoldingLimit* current_limit = nullptr;

}  // namespace

FoldingLimit::FoldingLimit(Keeps keeps)
    : keeps_(keeps), outer_(std::exchange(current_limit, this)) {}

FoldingLimit::~FoldingLimit() { current_limit = outer_; }

bool FoldingLimit::forbids(const Node& node) {
  if (current_limit == nullptr) return false;
  bool is_large = false;
  double growth = 0;
  for (const Value* input : node.inputs) {
    if (input == nullptr || !input->constant) continue;
    is_large = is_large || input->constant->shape().elements() >= kLargeElements;
    growth -= input->typical_bytes();
  }
  for (const auto& output : node.outputs) growth += output->typical_bytes();
  return is_large && (current_limit->keeps_ == Keeps::kTensors || growth > 0);
}

}  // namespace linnet
