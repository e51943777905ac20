#include "runtime/weight_recorder.h"

#include <algorithm>

namespace linnet {
namespace {

// Enough that packed weights usually fit in one block. What is left over is never touched.
size_t room_for_weights(const std::vector<Node*>& nodes) {
  constexpr double kLargestBlock = 1 << 28;
  double bytes = 0;
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs) {
      if (input != nullptr && input->constant) bytes += input->typical_bytes();
    }
  }
  return static_cast<size_t>(std::min(1.5 * bytes, kLargestBlock));
}

}  // namespace

WeightRecorder::WeightRecorder(const Graph& graph) {
  weights_->memory = Arena(room_for_weights(graph.nodes()));
}

const void* WeightRecorder::share(const Value& constant, std::string_view form,
                                  const std::function<const void*()>& pack_block) {
  const void*& block = shared_[{&constant, form}];
  if (block == nullptr) block = pack_block();
  return block;
}

const std::byte* WeightRecorder::pack_bytes(size_t bytes,
                                            const std::function<bool(std::byte*)>& fill) {
  std::byte* block = weights_->memory.take<std::byte>(static_cast<int64_t>(bytes)).data();
  return fill(block) ? block : nullptr;
}

}  // namespace linnet
