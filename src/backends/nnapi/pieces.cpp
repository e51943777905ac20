#include "backends/nnapi/pieces.h"

#include <algorithm>

namespace linnet::nnapi {

std::vector<Piece> cut(int64_t length, std::optional<int64_t> fixed, PieceSizes sizes) {
  if (length == fixed) return {{{0, length}, length}};
  std::vector<Piece> pieces;
  int64_t size = sizes.largest;
  for (int64_t begin = 0; begin < length; begin += size) {
    while (size > sizes.smallest && length - begin <= size / 2) size /= 4;
    pieces.push_back({{begin, std::min(begin + size, length)}, size});
  }
  return pieces;
}

}  // namespace linnet::nnapi
