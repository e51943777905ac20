// Static int8. See docs/int8.md.
#pragma once

#include <string>

#include "tasks/packing/pack.h"
#include "tasks/packing/package.h"
#include "tasks/packing/samples.h"

namespace linnet::packing {

// Throws for a model whose commands would not read the edited graph, or if it is to be pruned too.
void check_can_calibrate(const Package& package, const PackOptions& options);

// Gives the package's convolutions and matrix products int8 weights and 8-bit inputs, at scales
// that suit these samples. Returns a line for the report.
std::string calibrate(Package& package, const Samples& given, int threads);

}  // namespace linnet::packing
