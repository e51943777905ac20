#pragma once

#include "kernels/integer/depthwise-inl.h"
#include "kernels/integer/elements-inl.h"
#include "kernels/integer/products-inl.h"
#include "kernels/integer/winograd-inl.h"

namespace linnet::kernels::integer {

template <typename V, typename Dot>
Products products_of() {
  return {.shift = Dot::kShift,
          .depthwise_shift = DepthwiseFilter<V, Dot>::kShift,
          .stage = Multiplier<V, Dot>::stage,
          .multiply = Multiplier<V, Dot>::multiply,
          .depthwise = DepthwiseFilter<V, Dot>::run};
}

template <typename V>
Routines routines_of(std::string_view name) {
  Routines routines = {.name = name,
                       .lanes = V::kLanes,
                       .panel = V::kLanes * V::kTileVectors,
                       .words = products_of<V, typename V::WordDot>(),
                       .winograd_input = Winograd<V>::input,
                       .winograd_output = Winograd<V>::output,
                       .quantize = Elements<V>::quantize,
                       .dequantize = Elements<V>::dequantize,
                       .combine = Elements<V>::combine,
                       .look_up = Elements<V>::look_up,
                       .maximum = Elements<V>::maximum,
                       .accumulate = Elements<V>::accumulate,
                       .round_means = Elements<V>::round_means,
                       .transpose = Elements<V>::transpose};
  if constexpr (requires { typename V::ByteDot; }) {
    routines.bytes = products_of<V, typename V::ByteDot>();
  } else if constexpr (requires { typename V::PairDot; }) {
    using Pairs = Multiplier<V, typename V::PairDot>;
    routines.bytes = {.adds_pairs = true, .stage = Pairs::stage, .multiply = Pairs::multiply};
  }
  return routines;
}

}  // namespace linnet::kernels::integer
