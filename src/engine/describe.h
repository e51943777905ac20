#pragma once

#include <filesystem>
#include <string>

#include "engine/model.h"

namespace linnet {

// The graph as the device runs it, then how often each rewrite was applied, and each refusal.
std::string describe_optimized(const std::filesystem::path& path, const ModelOptions& options);

}  // namespace linnet
