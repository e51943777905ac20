#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "engine/model.h"

namespace linnet {

using ShapesByName = std::map<std::string, Shape>;

// A tensor for each port that `given` lacks, with values that nearly any model accepts.
// docs/cli.md states the rules.
std::map<std::string, Tensor> make_up_inputs(std::span<const Port> ports,
                                             std::span<const NamedTensor> given,
                                             ShapesByName shapes, uint64_t seed);

}  // namespace linnet
