// `--weights mixed`: as few bits for each layer as the model's error allows.
#pragma once

#include "base/thread_pool.h"
#include "tasks/packing/layers.h"
#include "tasks/packing/pack.h"
#include "tasks/packing/package.h"

namespace linnet::packing {

// Gives lines for the report.
std::vector<std::string> code_mixed(Package& package, std::span<const Layer> layers,
                                    const PackOptions& options, ThreadPool& pool);

}  // namespace linnet::packing
