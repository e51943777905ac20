// Prunes a package's weights, and chooses their codings. See docs/packing.md.
#pragma once

#include <string>
#include <vector>

#include "tasks/packing/pack.h"
#include "tasks/packing/package.h"

namespace linnet::packing {

// Fills in package.coded and the metadata's quantization. Gives lines for the report.
std::vector<std::string> code_weights(Package& package, const PackOptions& options);

}  // namespace linnet::packing
