#include "backends/reference/reference_backend.h"

#include "runtime/loop_kernel.h"

namespace linnet {
namespace {

class ReferenceBackend : public Backend {
 public:
  std::string_view name() const override { return "reference"; }

  const FusionLimits* fusion_limits() const override { return nullptr; }

  std::string refusal(const Node& node) const override {
    return node.op->run != nullptr ? "" : "it has no plain loop";
  }

  CompiledKernel compile(std::span<Node* const> nodes, WeightStore& /*weights*/) const override {
    return compile_loop(*nodes.front());
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace linnet
