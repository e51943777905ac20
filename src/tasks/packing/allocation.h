// Shares out bits among layers, so that each spends them where they remove the most error.
#pragma once

#include <span>
#include <vector>

#include "tasks/packing/layer_coding.h"

namespace linnet::packing {

// The ways to code one layer, from the coarsest to its own type.
struct Ladder {
  struct Rung {
    Precision precision;
    double bytes = 0;
    double noise = 0;  // the power of the rounding errors, against that of the weights
  };

  static Ladder of(const Layer& layer, const LayerWeights& weights);

  // The coarsest with no more noise than this.
  size_t rung_within(double noise) const;

  std::vector<Rung> rungs;
  double sensitivity = 0;  // the power of the model's error for each unit of noise
  size_t lowest = 0;       // the coarsest that may be chosen
};

// A rung for each layer, and what they should come to. Errors of different layers are taken to be
// independent, so that their powers add.
struct Allocation {
  static Allocation within_error(std::span<const Ladder> ladders, double power);
  static Allocation within_size(std::span<const Ladder> ladders, double bytes);

  std::vector<size_t> rungs;
  double bytes = 0;
  double power = 0;
};

}  // namespace linnet::packing
