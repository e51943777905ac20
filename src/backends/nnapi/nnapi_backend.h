#pragma once

#include <memory>
#include <string>

#include "runtime/backend.h"

namespace linnet {

namespace nnapi {

class System;

struct Options {
  DType precision = DType::kF32;  // float16 lets the devices compute in it
  // Every convolution, product and attention runs on NNAPI, and its failures are errors.
  bool is_forced = false;
  // Otherwise, the least work that is worth a call. The default is LINNET_NNAPI_MIN_MFLOP's.
  double min_flops = default_min_flops();

  static double default_min_flops();
};

}  // namespace nnapi

// Hands large dense layers and convolutions to Android's Neural Networks API, a node at a time, and
// all else to `host`. Tensors stay in the host's memory.
std::unique_ptr<Backend> make_nnapi_backend(const std::shared_ptr<const nnapi::System>& system,
                                            std::unique_ptr<Backend> host,
                                            const nnapi::Options& options);

}  // namespace linnet
