#pragma once

#include <memory>

#include "engine/model.h"
#include "runtime/backend.h"

namespace linnet {

// A known device that is absent gives a warning and the CPU, or an error without `allow_fallback`.
std::unique_ptr<Backend> open_backend(const ModelOptions& options);

}  // namespace linnet
