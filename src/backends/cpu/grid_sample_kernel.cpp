// GridSample of 2-D images. A block of the grid becomes a table of positions and weights, which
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

class GridSampleKernel : public Kernel {
 public:
  GridSampleKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table),
        loop_(compile_loop(node).kernel),
        sampler_(node.attributes),
        taps_(static_cast<int64_t>(sampler_.most_taps() * sampler_.most_taps())) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 4;
    const Shape& input = call.inputs[0]->shape;
    const TensorView& output = *call.outputs[0];
    const int64_t plane = input[2] * input[3];
    if (plane == 0 || plane > std::numeric_limits<int32_t>::max()) return loop_->run(call);
    const int64_t points = output.shape[2] * output.shape[3];
    const int64_t blocks = ceil_div(points, kBlockPoints);
    const double cycles = kCyclesPerElement * static_cast<double>(output.elements());
    for_parts(call.pool, input[0] * blocks, cycles, [&](Range part, int /*thread*/) {
      Table table;
      for (int64_t block = part.begin; block < part.end; ++block) {
        const int64_t image = block / blocks;
        const int64_t first = block % blocks * kBlockPoints;
        const int64_t count = std::min(kBlockPoints, points - first);
        fill(table, call.inputs[1]->as<float>() + 2 * (image * points + first), count, input);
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
      const ops::Taps columns = sampler_.taps_at(grid[2 * point], input[3], DType::kF32);
      const ops::Taps rows = sampler_.taps_at(grid[2 * point + 1], input[2], DType::kF32);
      int64_t entry = point;
      int32_t source = 0;
      for (size_t row = 0; row < rows.count; ++row) {
        for (size_t column = 0; column < columns.count; ++column, entry += count) {
          source = static_cast<int32_t>(rows.positions[row] * input[3] + columns.positions[column]);
          table.sources[entry] = source;
          table.weights[entry] = static_cast<float>(rows.weights[row] * columns.weights[column]);
        }
      }
      if (entry == point) table.outside[table.outside_count++] = point;
      for (; entry < taps_ * count; entry += count) {
        table.sources[entry] = source;
        table.weights[entry] = 0;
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
  if (!node.is("GridSample") || node.output()->rank() != 4) return std::nullopt;
  if (node.inputs[0]->dtype != DType::kF32 || node.inputs[1]->dtype != DType::kF32) {
    return std::nullopt;
  }
  return {{std::make_unique<GridSampleKernel>(node, table), {node.inputs[0], node.inputs[1]}}};
}

}  // namespace linnet::cpu
