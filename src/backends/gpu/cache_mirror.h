// Keeps a layer's keys and values on the device, and the same as the host's cache.
#pragma once

#include "backends/gpu/gpu_session.h"
#include "backends/gpu/lower/plan.h"

namespace linnet::gpu {

// Before the layer's kernels: sends the rows of the past that the device lacks, as after the cache
// has grown. The rows that the kernels add reach the host when the session finishes.
const Memory& synchronize_cache(GpuSession& session, GpuSession::Mirror& mirror,
                                const CacheMirror& plan, const TensorView& cache, Symbolic symbols);

}  // namespace linnet::gpu
