// Prints a Region's scalar expressions. A bool is a float that is 0 or 1.
#pragma once

#include <string>

#include "ir/region.h"

namespace linnet::gpu {

bool has_formula(const Node& node);

// A pointwise node that was not fused, as a store expression on its own inputs.
Expression expression_of(const Node& node);

// FUNCTION float name(float element, ...), with a further argument for each input term, in order.
std::string print_function(std::string_view name, const Expression& expression);

// A call that applies it to each component. The arguments are float4 variables.
std::string call_on_quads(std::string_view name, const std::vector<std::string>& arguments);

}  // namespace linnet::gpu
