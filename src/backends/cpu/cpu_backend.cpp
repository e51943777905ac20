#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/integer_kernels.h"
#include "backends/cpu/linear_kernel.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/sparse_kernels.h"
#include "base/error.h"
#include "kernels/compact/compact.h"

namespace linnet {
namespace {

bool is_float32(const Value* value) { return value == nullptr || value->dtype == DType::kF32; }

bool is_convolution(const OpDef* op) {
  return op != nullptr && (op->name == "Conv" || op->name == "ConvTranspose");
}

bool is_pooling(const OpDef* op) {
  return op != nullptr && (op->name == "MaxPool" || op->name == "AveragePool");
}

class CpuLimits : public FusionLimits {
 public:
  bool evaluates(const Node& node) const override {
    return node.has(Structure::kView)
               ? is_float32(node.output()) || node.output()->dtype == DType::kBool
               : cpu::can_evaluate(node);
  }

  bool hosts(const Node& node) const override {
    if (cpu::is_tuned_linear(node)) return true;
    return is_float32(node.output()) && std::ranges::all_of(node.inputs, is_float32) &&
           (cpu::is_tuned_convolution(node) || cpu::is_tuned_matmul(node) ||
            cpu::is_tuned_group_normalization(node) || cpu::is_tuned_image_convolution(node) ||
            cpu::is_tuned_pooling(node) || cpu::is_tuned_attention(node) ||
            cpu::is_tuned_row_reduction(node));
  }

  // These map zero to zero, so it does not matter that the kernels pad first.
  bool loads_through(const Node& core, const Node& pointwise) const override {
    return cpu::is_tuned_convolution(core) &&
           cpu::activation_of(*pointwise.op, pointwise.attributes);
  }

  bool reads_views(const Node& core) const override {
    return core.is("MatMul") || cpu::is_tuned_attention(core);
  }

  bool runs_ranges(const Node& region) const override {
    const OpDef* core = region.region->core;
    const size_t rank = region.output()->rank();
    if ((rank != 3 && rank != 4) || !is_float32(region.output())) return false;
    if (core == nullptr || is_pooling(core)) return true;
    if (!is_convolution(core)) return false;
    return rank == 3 ? cpu::is_light_convolution(region) : cpu::is_light_image_convolution(region);
  }

  // Each member takes a register, and brings at most two more operands.
  size_t max_members() const override { return (kernels::kMaxRegisters - 1) / 3; }

  // An image's size is usually known, while a signal's typical length is a guess on the long side.
  bool is_worth_tiling(const Value& value) const override {
    return value.typical_bytes() >= (value.rank() == 4 ? 640 << 10 : 1 << 20);
  }
};

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(kernels::Isa isa)
      : table_(kernels::kernels_for(isa)),
        integers_(kernels::integer::routines_within(isa).back()) {}

  std::string_view name() const override { return "cpu"; }

  std::string variant() const override {
    return fmt::format("cpu {} {} {}", kernels::name_of(table_.isa),
                       kernels::compact::routines_within(table_.isa).back().name, integers_.name);
  }

  const FusionLimits* fusion_limits() const override { return &limits_; }

  std::string refusal(const Node& node) const override {
    return node.region || node.op->run != nullptr ? "" : "it has neither a kernel nor a plain loop";
  }

  CompiledKernel compile(std::span<Node* const> nodes, WeightStore& weights) const override {
    if (nodes.size() > 1) {
      std::vector<cpu::CompiledRows> members;
      for (const Node* node : nodes) members.push_back(lower_rows(*node, weights));
      return cpu::lower_chain(nodes, std::move(members));
    }
    const Node& node = *nodes.front();
    if (cpu::is_tuned_recurrence(node)) return cpu::lower_recurrence(node, table_, weights);
    if (node.is("linnet.CachedAttention")) return cpu::lower_cached_attention(node, table_);
    if (auto kernel = cpu::lower_integer(node, integers_, weights)) return std::move(*kernel);
    if (!node.region) {
      return cpu::is_tuned_noise(node) ? cpu::lower_noise(node, table_)
                                       : cpu::lower_unfused(node, table_, weights);
    }
    const OpDef* core = node.region->core;
    if (core == nullptr || is_convolution(core) || is_pooling(core)) {
      cpu::CompiledRows rows = lower_rows(node, weights);
      return {std::move(rows.kernel), std::move(rows.inputs)};
    }
    if (core->name == "GroupNormalization") return cpu::lower_group_normalization(node, table_);
    if (core->name == "ScaledDotProductAttention") return cpu::lower_attention(node, table_);
    if (core->name == "MatMul" || core->name == "linnet.Linear")
      return cpu::lower_matmul(node, table_, weights);
    return cpu::lower_row_reduction(node, table_);
  }

 private:
  cpu::CompiledRows lower_rows(const Node& region, Packer& weights) const {
    const OpDef* core = region.region->core;
    if (core == nullptr) return cpu::lower_pointwise(region, table_);
    if (is_pooling(core)) return cpu::lower_pooling(region, table_);
    const std::optional<Constant> filter = region.inputs[1]->constant;
    if (auto sparse = filter ? cpu::lower_sparse_convolution(region, *filter, table_, weights)
                             : std::nullopt) {
      return std::move(*sparse);
    }
    return region.output()->rank() == 4 ? cpu::lower_image_convolution(region, table_, weights)
                                        : cpu::lower_convolution(region, table_, weights);
  }

  kernels::KernelTable table_;
  kernels::integer::Routines integers_;
  CpuLimits limits_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(kernels::Isa isa) {
  return std::make_unique<CpuBackend>(isa);
}

double measure_peak_gflops(kernels::Isa isa, ThreadPool& pool) {
  constexpr int kTrials = 20;
  constexpr int64_t kRounds = 1'500'000;  // about 5 ms
  const kernels::KernelTable table = kernels::kernels_for(isa);
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::atomic<double> flops = 0;
    const auto start = std::chrono::steady_clock::now();
    pool.for_each(pool.size(), [&](int64_t, int) { flops += table.spin_multiply_adds(kRounds); });
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, flops / seconds.count() / 1e9);
  }
  return best;
}

double measure_bandwidth(kernels::Isa isa, ThreadPool& pool) {
  constexpr int kTrials = 9;
  constexpr int64_t kFloats = 64 << 20;  // more than any cache holds
  const kernels::KernelTable table = kernels::kernels_for(isa);
  const Tensor memory(DType::kF32, {kFloats});
  std::ranges::fill(memory.span<float>(), 1.0F);
  std::array<double, kTrials> rates{};
  for (double& rate : rates) {
    const int64_t parts = 16 * int64_t{pool.size()};
    const auto start = std::chrono::steady_clock::now();
    pool.for_each(parts, [&](int64_t part, int /*thread*/) {
      const Range mine = Range{0, kFloats}.part(part, parts, kernels::kBlock);
      table.stream_through(memory.as<float>() + mine.begin, mine.size());
    });
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    rate = static_cast<double>(memory.byte_size()) / seconds.count() / 1e9;
  }
  std::ranges::sort(rates);
  return rates[kTrials / 2];
}

}  // namespace linnet
