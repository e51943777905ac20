#pragma once

#include <cstddef>
#include <cstdint>

#include "base/range.h"

namespace linnet {

// Which positions of one input an operator reads, for positions along one axis of its output.
// Fusion and tiling are derived from this alone.
struct Access {
  enum class Kind : uint8_t {
    kWhole,     // any of them; also says that the input does not vary along this axis
    kSame,      // output i reads input i
    kWindow,    // output i reads inputs i * stride - padding + [0, extent)
    kUpsample,  // input j is read by outputs j * stride - padding + [0, extent)
    kPrefix,    // output i reads inputs [0, i]
  };

  Kind kind = Kind::kWhole;
  int axis = -1;  // of the input; unused for kWhole
  int64_t stride = 1;
  int64_t extent = 1;  // first tap to last, dilation included
  int64_t padding = 0;

  static Access whole() { return {}; }
  static Access same(size_t input_axis) { return {Kind::kSame, static_cast<int>(input_axis)}; }

  // The positions that `output` reads in an input of `length` positions.
  Range reads(Range output, int64_t length) const;
};

}  // namespace linnet
