#include "ir/access.h"

namespace linnet {

Range Access::reads(Range output, int64_t length) const {
  if (output.empty()) return {};
  const Range all = {0, length};
  const int64_t last = output.end - 1;
  switch (kind) {
    case Kind::kSame:
      return all.intersect(output);
    case Kind::kWindow:
      return all.intersect({output.begin * stride - padding, last * stride - padding + extent});
    case Kind::kUpsample:
      return all.intersect({ceil_div(output.begin + padding - extent + 1, stride),
                            floor_div(last + padding, stride) + 1});
    case Kind::kPrefix:
      return all.intersect({0, output.end});
    default:
      return all;
  }
}

}  // namespace linnet
