#pragma once

#include <functional>
#include <memory>

#include "runtime/program.h"

namespace linnet {

// Without tiling, the values inside what would be chains are stored, and can be looked at.
enum class Tiling : uint8_t { kOn, kOff };

// kExact treats every node as those are that a size depends on: no arithmetic rounds worse than a
// plain sum does.
enum class Rounding : uint8_t { kUsual, kExact };

// Runs the passes, in their order, as far as the backend wants them.
void optimize(Graph& graph, const Backend& backend, Tiling tiling = Tiling::kOn,
              Rounding rounding = Rounding::kUsual);

std::shared_ptr<const Program> compile(Graph graph, const Backend& backend,
                                       Tiling tiling = Tiling::kOn,
                                       const std::function<void(const Graph&)>& on_optimized = {},
                                       Rounding rounding = Rounding::kUsual);

}  // namespace linnet
