// What the configs of timm's models share. They give a name where transformers' give sizes.
#pragma once

#include <string>

#include "base/json_field.h"

namespace linnet::models {

// Whether a name is that of a ResNet whose tensors tell all about it.
bool is_timm_resnet(std::string_view name);

// The number of heads of a plain vision transformer, or 0 for another name.
int64_t timm_vit_heads(std::string_view name);

// Throws if the config changes the architecture in a way that the tensors would not show.
void require_timm_defaults(const JsonField& config, std::string_view pooling);

struct PictureInput {
  int64_t channels = 3;
  int64_t height = 224;
  int64_t width = 224;
};

PictureInput read_timm_input(const JsonField& config);

}  // namespace linnet::models
