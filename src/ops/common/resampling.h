// Which input positions Resize reads, and with what weights. It is separable, so a table for each
// axis says all. The plain loop and the tuned kernels work from the same tables.
//
// A canonical node has the inputs X, scales and roi, of which the last two may be left out.
// `sizes` is the output's shape. `entries` says, for each axis, which entry of scales and roi is
// its own, or is -1 if the axis stays as it is. Without scales, they are the ratios of the sizes.
#pragma once

#include <cstdint>
#include <span>

#include "ir/call.h"

namespace linnet::ops {

// Output position i is the sum, over the taps t, of
// weights[t * length + i] * input[sources[t * length + i]].
struct AxisTable {
  size_t axis = 0;
  int64_t length = 0;  // of the output
  int64_t taps = 1;
  std::span<int64_t> sources;
  std::span<double> weights;
  std::span<uint8_t> outside;  // if not empty: which positions get the extrapolation value
};

// Throws if a mode is unknown.
void check_resize_modes(const Attributes& attributes);

// For the axes that change, in order, and in the call's scratch memory. The output is not empty.
std::span<AxisTable> resize_tables(const Call& call);

// Writes the extrapolation value where the tables ask for it.
void extrapolate(const Call& call, std::span<const AxisTable> tables);

// The weight of a position at this distance. `slope` is the kernel's at distance 1.
double cubic_weight(double distance, double slope);

}  // namespace linnet::ops
