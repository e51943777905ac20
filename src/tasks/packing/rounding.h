// Rounds a matrix of weights to the numbers of a coding.
#pragma once

#include <span>

#include "formats/lef/coding_matrix.h"
#include "tasks/packing/input_moments.h"
#include "tasks/packing/weight_matrix.h"

namespace linnet::packing {

struct Precision {
  lef::Numbers numbers = lef::Numbers::kF32;
  // For kInt8, the code of a group's largest weight. For kUniform, how many steps make up the root
  // mean square of a column.
  float fineness = 127;

  bool operator==(const Precision&) const = default;
};

// Whether such numbers can hold weights of this largest magnitude, without overflow and without
// losing most of their bits.
bool can_hold(lef::Numbers numbers, float largest);

// What kInt4 multiplies the weights of each step by, for matrices that lie side by side.
std::vector<float> equalizing_factors(std::span<const WeightMatrix> matrices);

// `factors` may be empty, and are only for kInt4.
lef::CodedMatrix round_weights(const WeightMatrix& matrix, const Precision& precision,
                               std::span<const float> factors, const Compensation& compensation);

// About what the matrix takes in a file, once zstd has shortened the codes that rely on it.
double estimate_bytes(const WeightMatrix& matrix, const Precision& precision);

}  // namespace linnet::packing
