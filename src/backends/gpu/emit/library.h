// Functions that any kernel may call: those that one dialect lacks, or has with too little
// accuracy.
#pragma once

#include <string>

#include "backends/gpu/emit/shader.h"

namespace linnet::gpu {

// The definitions of those that the shader needs, in the kernels' own language.
std::string library_for(const Shader& shader, Dialect dialect);

}  // namespace linnet::gpu
