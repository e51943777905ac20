#pragma once

#include <memory>
#include <string_view>

#include "runtime/backend.h"

namespace linnet {

// A known device that is absent gives a warning and the CPU, or an error without `allow_fallback`.
std::unique_ptr<Backend> open_backend(std::string_view device, bool allow_fallback);

}  // namespace linnet
