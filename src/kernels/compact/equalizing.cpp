#include "kernels/compact/equalizing.h"

#include <algorithm>
#include <cmath>

namespace linnet::kernels::compact {

std::vector<float> equalizing_factors(int64_t depth, int64_t columns,
                                      const std::function<WeightColumns(Range columns)>& read) {
  constexpr int64_t kRuns = 32;  // of columns; so many tell each step's size within 3%
  constexpr int64_t kRunColumns = 16;
  constexpr float kStrength = 0.75F;  // the best for perplexity, on GPT-2 and SmolLM2 together
  constexpr float kLimit = 8;
  // Each column has one share to divide among the steps, so that no large one decides alone.
  std::vector<float> shares(depth);
  float total = 0;
  for (int64_t run = 0; run < kRuns; ++run) {
    const Range part = Range{0, columns}.part(run, kRuns, kRunColumns);
    const Range sample = part.intersect({part.begin, part.begin + kRunColumns});
    const WeightColumns weights = read(sample);
    for (int64_t column = 0; column < sample.size(); ++column) {
      const auto square = [&](int64_t step) {
        const float weight =
            weights.data[column * weights.column_stride + step * weights.step_stride];
        return weight * weight;
      };
      float energy = 0;
      for (int64_t step = 0; step < depth; ++step) energy += square(step);
      if (!std::isnormal(energy)) continue;
      const float inverse = 1 / energy;
      for (int64_t step = 0; step < depth; ++step) shares[step] += square(step) * inverse;
      ++total;
    }
  }
  for (float& share : shares) {
    const float relative = total > 0 ? share * static_cast<float>(depth) / total : 1;
    share = std::clamp(std::pow(relative, -kStrength / 2), 1 / kLimit, kLimit);
  }
  return shares;
}

}  // namespace linnet::kernels::compact
