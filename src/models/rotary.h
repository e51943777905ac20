// Rotary position embeddings, and the scalings that stretch them over a longer context.
#pragma once

#include <vector>

#include "models/layers.h"

namespace linnet::models {

struct RotarySettings {
  // From rope_parameters, or the older rope_theta and rope_scaling.
  static RotarySettings read(const JsonField& config, int64_t head_depth, int64_t context);

  std::vector<float> frequencies;  // radians for each position, of each pair
  float gain = 1;
  int64_t context = 0;  // which a scaling may lengthen
};

// The angles of some positions, which all layers share.
class Rotary {
 public:
  Rotary(const RotarySettings& settings, const Expr& positions);

  // [batch, length, heads, depth]. A pair is one element from each half of the depth.
  Expr turn(const Expr& heads) const;

  // [length, pairs]
  const Expr& cosines() const { return cosines_; }
  const Expr& sines() const { return sines_; }

 private:
  Expr cosines_;
  Expr sines_;
};

}  // namespace linnet::models
