// Compiled GPU kernels, a file for each, among the cache's models and under the same limit.
#pragma once

#include <memory>

#include "backends/gpu/kernel_cache.h"

namespace linnet::cache {

// Null if the cache is off.
std::shared_ptr<const gpu::KernelCache> open_kernel_files();

}  // namespace linnet::cache
