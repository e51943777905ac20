#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "base/tensor.h"
#include "ir/attributes.h"

namespace linnet {

// One execution of an operator's plain loop. Outputs are allocated, and never overlap inputs.
struct Call {
  const Attributes& attributes;
  std::span<const TensorView* const> inputs;  // null where an optional one is left out
  std::span<const TensorView* const> outputs;
  std::span<const int64_t> symbols;
  Arena& scratch;  // reset after the call: use it for anything of a tensor's size
  uint64_t seed = 0;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }
  const TensorView& input(size_t index) const { return *inputs[index]; }
  const TensorView& output(size_t index = 0) const { return *outputs[index]; }

  // A list attribute, with this run's values for its symbols.
  std::vector<int64_t> integers(std::string_view attribute) const;
};

}  // namespace linnet
