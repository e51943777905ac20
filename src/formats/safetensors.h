// Safetensors files: named tensors, which are mapped and never copied.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/model_path.h"
#include "ir/constant.h"

namespace linnet {

using NamedConstants = std::map<std::string, Constant, std::less<>>;

// Errors name the file.
NamedConstants read_safetensors(const ModelPath& file);

// Those of a folder's model.safetensors, or of all the shards in its index.
NamedConstants read_safetensors_folder(const ModelPath& folder);

// A model's weights, from those files or among the tensors of a packed folder.
struct WeightFiles {
  static WeightFiles of_file(const ModelPath& file);
  static WeightFiles of_folder(const ModelPath& folder);

  NamedConstants tensors;
  std::string identity;  // as ModelSource's
};

}  // namespace linnet
