// Learns from samples what a model's layers read.
#pragma once

#include <span>

#include "base/thread_pool.h"
#include "tasks/packing/layers.h"
#include "tasks/packing/pack.h"
#include "tasks/packing/package.h"

namespace linnet::packing {

// Whether they are the user's, or texts. What made-up tensors teach would not hold for real ones.
bool has_real_samples(const Package& package, const PackOptions& options);

// Sets the compensation of each layer whose inputs can be seen. The layers' nodes are those of
// `graph`, the package's, and are gone afterwards.
void teach_layers(std::span<Layer> layers, Graph graph, const Package& package,
                  const PackOptions& options, ThreadPool& pool);

}  // namespace linnet::packing
