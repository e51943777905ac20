#pragma once

#include <memory>

#include "kernels/isa.h"
#include "runtime/backend.h"

namespace linnet {

// Lowers Regions and chains to the SIMD kernels of `isa`. Other nodes run on their plain loops.
std::unique_ptr<Backend> make_cpu_backend(kernels::Isa isa);

// The best rate of fused multiply-adds seen on all of the pool's threads at once, in GFLOP/s.
double measure_peak_gflops(kernels::Isa isa, ThreadPool& pool);

// The median rate at which they read memory together, in GB/s.
double measure_bandwidth(kernels::Isa isa, ThreadPool& pool);

}  // namespace linnet
