#include "runtime/backend.h"

#include "base/error.h"

namespace linnet {

void Kernel::measure(const KernelCall& /*call*/, std::span<int64_t> /*sizes*/) const {
  fail(ErrorCode::kNotImplemented, "this kernel cannot size an output from data");
}

Grid Kernel::grid(const Shape& /*output*/, int64_t /*best_cut*/, const ThreadPool& /*pool*/) const {
  return {};
}

}  // namespace linnet
