// Preprocessing as the libraries that trained a model state it.
#pragma once

#include "base/model_path.h"
#include "image/preprocessing.h"

namespace linnet::image {

// From preprocessor_config.json, processor_config.json or timm's config.json, if the folder has one
// that is about pictures. Errors name the file.
std::optional<Preprocessing> stated_preprocessing(const ModelPath& folder);

}  // namespace linnet::image
