// A compilation is slow to make, holds a copy of the weights, and takes one shape. So an axis whose
// length varies is cut into pieces of a few fixed sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/range.h"

namespace linnet::nnapi {

// The sizes from `smallest` to `largest`, each four times the one before.
struct PieceSizes {
  int64_t smallest = 1;
  int64_t largest = 1;
};

struct Piece {
  Range wanted;
  int64_t size = 0;  // that is computed, from wanted.begin on
};

// No piece is larger than the one before, and only the last computes more than is wanted. A length
// that the model fixes is one piece.
std::vector<Piece> cut(int64_t length, std::optional<int64_t> fixed, PieceSizes sizes);

}  // namespace linnet::nnapi
