#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "inputs.h"

namespace linnet::cli {

using ShapesByName = std::map<std::string, Shape>;

// Adds a tensor for each port that `inputs` lacks, with values that nearly any model accepts.
// docs/cli.md states the rules.
void make_up_inputs(std::span<const Port> ports, ShapesByName shapes, uint64_t seed,
                    Inputs& inputs);

}  // namespace linnet::cli
