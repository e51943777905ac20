#pragma once

#include <memory>

#include "linnet/profiler.h"
#include "runtime/profiler.h"

namespace linnet::api {

// Null gives null.
std::shared_ptr<Profiler> profiler_of(const linnet_profiler* handle);

}  // namespace linnet::api
