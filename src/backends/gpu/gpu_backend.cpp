#include "backends/gpu/gpu_backend.h"

#include "backends/gpu/gpu_kernel.h"
#include "backends/gpu/gpu_session.h"
#include "base/error.h"
#include "base/log.h"

namespace linnet {
namespace gpu {
namespace {

class GpuAccelerator : public Accelerator {
 public:
  explicit GpuAccelerator(std::shared_ptr<Resources> resources)
      : resources_(std::move(resources)) {}

  std::unique_ptr<DeviceSession> open_session() const override {
    return std::make_unique<GpuSession>(resources_);
  }

 private:
  std::shared_ptr<Resources> resources_;
};

class GpuPlacement : public Placement {
 public:
  GpuPlacement(const std::shared_ptr<Resources>& resources,
               std::unordered_map<const Node*, Plan> plans)
      : resources_(resources), plans_(std::move(plans)), loader_(resources) {}

  bool is_on_device(const Node& node) const override { return plans_.contains(&node); }

  CompiledKernel compile(const Node& node) override {
    return loader_.load(node, std::move(plans_.at(&node)));
  }

  std::shared_ptr<const Accelerator> finish() override {
    loader_.finish();
    log_message(LogLevel::kDebug,
                fmt::format("{} nodes run on {}, which holds {} bytes for the model", plans_.size(),
                            resources_->device().traits().name, resources_->used_bytes()));
    return std::make_shared<GpuAccelerator>(resources_);
  }

 private:
  std::shared_ptr<Resources> resources_;
  std::unordered_map<const Node*, Plan> plans_;
  KernelLoader loader_;
};

class GpuBackend : public Backend {
 public:
  GpuBackend(std::shared_ptr<Device> device, std::unique_ptr<Backend> host,
             const GpuOptions& options)
      : target_{device->traits(), options.precision},
        demand_(options.demand),
        resources_(
            std::make_shared<Resources>(std::move(device), options.max_bytes, options.cache)),
        host_(std::move(host)) {}

  std::string_view name() const override { return target_.traits.api; }
  std::string variant() const override {
    return fmt::format("{} with {}", name(), host_->variant());
  }
  const FusionLimits* fusion_limits() const override { return host_->fusion_limits(); }
  bool has_device() const override { return true; }
  std::string refusal(const Node& node) const override { return host_->refusal(node); }

  std::unique_ptr<Placement> place(const Graph& graph) const override {
    auto plans = place_nodes(graph, target_, demand_);
    if (plans.empty()) return nullptr;
    return std::make_unique<GpuPlacement>(resources_, std::move(plans));
  }

  CompiledKernel compile(std::span<Node* const> nodes, WeightStore& weights) const override {
    return host_->compile(nodes, weights);
  }

 private:
  Target target_;
  Demand demand_;
  std::shared_ptr<Resources> resources_;
  std::unique_ptr<Backend> host_;
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Backend> make_gpu_backend(std::shared_ptr<gpu::Device> device,
                                          std::unique_ptr<Backend> host,
                                          const GpuOptions& options) {
  return std::make_unique<gpu::GpuBackend>(std::move(device), std::move(host), options);
}

}  // namespace linnet
