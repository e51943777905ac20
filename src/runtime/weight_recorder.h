#pragma once

#include <map>
#include <memory>

#include "ir/graph.h"
#include "runtime/packed_weights.h"
#include "runtime/packer.h"

namespace linnet {

// The WeightStore of one compilation.
class WeightRecorder : public WeightStore {
 public:
  explicit WeightRecorder(const Graph& graph);

  const std::shared_ptr<PackedWeights>& weights() const { return weights_; }

  const void* share(const Value& constant, std::string_view form,
                    const std::function<const void*()>& pack_block) override;
  Constant retain(const Value& constant) override { return constant.constant.value(); }

 private:
  const std::byte* pack_bytes(size_t bytes, const std::function<bool(std::byte*)>& fill) override;

  std::shared_ptr<PackedWeights> weights_ = std::make_shared<PackedWeights>();
  std::map<std::pair<const Value*, std::string_view>, const void*> shared_;
};

}  // namespace linnet
