// ResNets without their heads, which other networks use too. Each gives the last stage's features.
#pragma once

#include <string>
#include <vector>

#include "base/json_field.h"
#include "models/layers.h"

namespace linnet::models {

// As timm and torchvision name it. The tensors tell its structure.
struct TimmResNet {
  Expr add(const Layers& layers, const Expr& pixels, const std::string& prefix) const;

  bool dilates_last_stage = false;  // in place of its stride
};

// As transformers names and describes it.
struct ConfiguredResNet {
  static ConfiguredResNet read(const JsonField& config);

  Expr add(const Layers& layers, const Expr& pixels, const std::string& prefix) const;

  std::vector<int64_t> depths;
  bool has_bottlenecks = true;
  bool strides_first_stage = false;
  bool strides_first_layer = false;  // of a bottleneck, and not its second
  Activation activation = Activation::kRelu;
};

}  // namespace linnet::models
