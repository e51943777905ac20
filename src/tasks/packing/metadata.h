#pragma once

#include <filesystem>
#include <string>

#include "tasks/packing/package.h"

namespace linnet::packing {

// What a model's configs, its ONNX file and its model card say of it. `model` is the name that the
// user gave, and `path` the file or the folder that it stands for.
lef::Metadata find_metadata(const Package& package, const std::string& model,
                            const std::filesystem::path& path);

}  // namespace linnet::packing
