#pragma once

#include <memory>

#include "runtime/program.h"

namespace linnet {

// Without tiling, the values inside what would be chains are stored, and can be looked at.
enum class Tiling : uint8_t { kOn, kOff };

// kPlain forbids fast convolutions, whose rounding depends on where their tiles are cut.
enum class Sums : uint8_t { kFast, kPlain };

// Runs the passes, in their order, as far as the backend wants them.
void optimize(Graph& graph, const Backend& backend, Tiling tiling = Tiling::kOn,
              Sums sums = Sums::kFast);

// The passes and then the kernels, for a graph that is no model's: see program_cache.h.
std::shared_ptr<const Program> compile(Graph graph, const Backend& backend,
                                       Tiling tiling = Tiling::kOn);

}  // namespace linnet
