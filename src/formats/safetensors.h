// Safetensors files: named tensors, which are mapped and never copied.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ir/constant.h"

namespace linnet {

using NamedConstants = std::map<std::string, Constant, std::less<>>;

// Errors name the file.
NamedConstants read_safetensors(const std::filesystem::path& file);

// Those of a folder's model.safetensors, or of all the shards in its index.
NamedConstants read_safetensors_folder(const std::filesystem::path& folder);

}  // namespace linnet
