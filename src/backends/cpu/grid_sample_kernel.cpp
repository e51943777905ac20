// GridSample. A block of the grid becomes a table of positions and weights, which
// then serves every channel.
#include <algorithm>
#include <array>
#include <limits>
#include <memory>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/pieces.h"
#include "ops/common/sampling.h"
#include "runtime/loop_kernel.h"

namespace linnet::cpu {
namespace {

constexpr int64_t kBlockPoints = 128;
constexpr int64_t kMostTaps = 16;

// As kernels::Resampling reads it.
struct Table {
  std::array<int32_t, kMostTaps * kBlockPoints> sources;
  std::array<float, kMostTaps * kBlockPoints> weights;
  // The points that read nothing. They are zeroed, since a weight of 0 would not hide a NaN.
  std::array<int32_t, kBlockPoints> outside;
  size_t outside_count = 0;
};

int64_t taps_per_point(const Node& node) {
  const auto per_axis = static_cast<int64_t>(ops::GridSampler(node.attributes).most_taps());
  return Shape::filled(node.output()->rank() - 2, per_axis).elements();
}

class GridSampleKernel : public Kernel {
 public:
  GridSampleKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table),
        loop_(compile_loop(node).kernel),
        sampler_(node.attributes),
        taps_(taps_per_point(node)) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 4;
    const Shape& input = call.inputs[0]->shape;
    const TensorView& output = *call.outputs[0];
    const int64_t plane = input.elements(2, input.rank());
    if (plane == 0 || plane > std::numeric_limits<int32_t>::max()) return loop_->run(call);
    const int64_t points = output.shape.elements(2, input.rank());
    const int64_t axes = call.inputs[1]->shape.back();
    const int64_t blocks = ceil_div(points, kBlockPoints);
    const double cycles = kCyclesPerElement * static_cast<double>(output.elements());
    for_parts(call.pool, input[0] * blocks, cycles, [&](Range part, int /*thread*/) {
      Table table;
      for (int64_t block = part.begin; block < part.end; ++block) {
        const int64_t image = block / blocks;
        const int64_t first = block % blocks * kBlockPoints;
        const int64_t count = std::min(kBlockPoints, points - first);
        fill(table, call.inputs[1]->as<float>() + axes * (image * points + first), count, input);
        for (int64_t line = image * input[1]; line < (image + 1) * input[1]; ++line) {
          float* target = output.as<float>() + line * points + first;
          table_.resample(call.inputs[0]->as<float>() + line * plane,
                          {table.sources.data(), table.weights.data(), taps_, count}, target);
          for (size_t i = 0; i < table.outside_count; ++i) target[table.outside[i]] = 0;
        }
      }
    });
    if (call.events != nullptr) call.events->front().kernel = "grid sample";
  }

 private:
  void fill(Table& table, const float* grid, int64_t count, const Shape& input) const {
    table.outside_count = 0;
    for (int32_t point = 0; point < count; ++point) {
      int32_t* sources = &table.sources[point];
      float* weights = &table.weights[point];
      *sources = 0;
      *weights = 1;
      int64_t known = 1;
      int64_t stride = 1;
      // Each axis multiplies the taps found so far by its own. The first copy overwrites them last.
      for (size_t axis = input.rank() - 1; axis >= 2; stride *= input[axis--]) {
        const ops::Taps taps = sampler_.taps_at(*grid++, input[axis], DType::kF32);
        for (size_t tap = taps.count; tap-- > 0;) {
          for (int64_t from = 0; from < known * count; from += count) {
            const int64_t to = from + static_cast<int64_t>(tap) * known * count;
            sources[to] = static_cast<int32_t>(sources[from] + taps.positions[tap] * stride);
            weights[to] = weights[from] * static_cast<float>(taps.weights[tap]);
          }
        }
        known *= static_cast<int64_t>(taps.count);
      }
      if (known == 0) table.outside[table.outside_count++] = point;
      for (int64_t spare = known * count; spare < taps_ * count; spare += count) {
        sources[spare] = *sources;
        weights[spare] = 0;
      }
    }
  }

  kernels::KernelTable table_;
  std::unique_ptr<const Kernel> loop_;
  ops::GridSampler sampler_;
  int64_t taps_;
};

}  // namespace

std::optional<CompiledKernel> lower_grid_sample(const Node& node,
                                                const kernels::KernelTable& table) {
  if (!node.is("GridSample") || taps_per_point(node) > kMostTaps) return std::nullopt;
  if (node.inputs[0]->dtype != DType::kF32 || node.inputs[1]->dtype != DType::kF32) {
    return std::nullopt;
  }
  return {{std::make_unique<GridSampleKernel>(node, table), {node.inputs[0], node.inputs[1]}}};
}

}  // namespace linnet::cpu
