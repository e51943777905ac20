#pragma once

#include <string>

#include "backends/gpu/emit/shader.h"

namespace linnet::gpu {

std::string print_wgsl(const Shader& shader);

}  // namespace linnet::gpu
