// The kernels for layers on 8-bit codes.
#pragma once

#include <optional>

#include "kernels/integer/integer.h"
#include "runtime/backend.h"

namespace linnet::cpu {

// Nothing for a node that is not such a layer, or that only its plain loop can run.
std::optional<CompiledKernel> lower_integer(const Node& node,
                                            const kernels::integer::Routines& routines,
                                            Packer& weights);

// Two of its parts: convolutions and matrix products; pools and means.
std::optional<CompiledKernel> lower_integer_product(const Node& node,
                                                    const kernels::integer::Routines& routines,
                                                    Packer& weights);
std::optional<CompiledKernel> lower_integer_pool(const Node& node,
                                                 const kernels::integer::Routines& routines);

}  // namespace linnet::cpu
