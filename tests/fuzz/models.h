// What the targets do with a model or a tensor that was accepted.
#pragma once

#include <memory>

#include "base/tensor.h"
#include "formats/model_source.h"

namespace linnet::fuzz {

// Compiles it for the CPU and for the reference device, and runs each on small inputs.
void run_model(const std::shared_ptr<const ModelSource>& source);

// Reads its first and last bytes, for AddressSanitizer to check.
void touch(const TensorView& tensor);

}  // namespace linnet::fuzz
