#pragma once

#include "engine/model.h"

namespace linnet {

// The scheduler that a model with these options gets. Put it in them, and several models that
// make up one task share their threads.
std::shared_ptr<Scheduler> scheduler_for(const ModelOptions& options);

}  // namespace linnet
