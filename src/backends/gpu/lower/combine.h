#pragma once

#include "backends/gpu/lower/writer.h"

namespace linnet::gpu {

// Threads that share one reduction: `count` of them, `distance` apart. Both are powers of two.
struct Lanes {
  int count = 1;
  int distance = 1;
  bool may_use_subgroups = true;
};

// Code after which the float `variable` holds, in each lane, what `formula` makes of all lanes'
// values. The formula joins $a and $b. Every thread of the group must reach it.
std::string combine_code(Writer& writer, const Lanes& lanes, std::string_view variable,
                         std::string_view formula);

}  // namespace linnet::gpu
