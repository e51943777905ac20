#include "tasks/packing/weight_matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/convert.h"
#include "base/strided.h"
#include "formats/lef/coding_matrix.h"

namespace linnet::packing {
namespace {

void drop_blocks(WeightMatrix& matrix, int64_t panel, Range columns,
                 const Compensation& compensation) {
  const int64_t depth = matrix.layout.depth();
  Compensation::Errors errors = {};
  for (int64_t step = 0; step < depth; ++step) {
    const bool is_kept = matrix.kept[panel * depth + step];
    const bool makes_up = is_kept && !compensation.shares.empty();
    const Lanes extra = makes_up ? compensation.shortfall(step, errors) : Lanes{};
    for (int64_t lane = 0; lane < columns.size(); ++lane) {
      float& weight = matrix.values[(columns.begin + lane) * depth + step];
      const float fresh = is_kept ? weight + extra[lane] : 0;
      errors[step % Compensation::kBand][lane] = weight - fresh;
      weight = fresh;
    }
  }
}

}  // namespace

WeightMatrix::WeightMatrix(const Constant& weights, const MatrixLayout& matrix_layout)
    : layout(matrix_layout), values(matrix_layout.elements()) {
  const Tensor elements = weights.load();
  convert(elements.dtype, elements.data, 1, DType::kF32, values.data(), layout.elements());
  weights.release_pages();
  if (layout.outer == 1) return;
  const std::vector<float> stored = values;
  const Shape shape = {layout.columns, layout.outer, layout.inner};
  copy_strided(sizeof(float), shape, stored.data(),
               {layout.inner, layout.columns * layout.inner, 1}, values.data(), shape.strides());
}

float WeightMatrix::largest_magnitude() const {
  float largest = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) return std::numeric_limits<float>::infinity();
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

void WeightMatrix::prune(double fraction, const Compensation& compensation) {
  const int64_t depth = layout.depth();
  const int64_t panels = ceil_div(layout.columns, lef::kBlockColumns);
  const int64_t dropped =
      std::min<int64_t>(std::llround(fraction * static_cast<double>(depth)), depth - 1);
  kept.assign(panels * depth, true);
  std::vector<double> energies(depth);
  std::vector<int64_t> steps(depth);
  for (int64_t panel = 0; panel < panels; ++panel) {
    const Range columns = Range{0, layout.columns}.part(panel, panels, lef::kBlockColumns);
    std::ranges::fill(energies, 0);
    for (int64_t index = columns.begin; index < columns.end; ++index) {
      const std::span<const float> weights = column(index);
      for (int64_t step = 0; step < depth; ++step)
        energies[step] += double{weights[step]} * weights[step];
    }
    for (size_t step = 0; step < compensation.costs.size(); ++step)
      energies[step] *= compensation.costs[step];
    std::iota(steps.begin(), steps.end(), 0);
    std::ranges::nth_element(steps, steps.begin() + dropped, {},
                             [&](int64_t step) { return std::pair(energies[step], step); });
    for (const int64_t step : std::span(steps).first(dropped)) kept[panel * depth + step] = false;
    drop_blocks(*this, panel, columns, compensation);
  }
}

}  // namespace linnet::packing
