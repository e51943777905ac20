#pragma once

#include <filesystem>
#include <string_view>

namespace linnet::onnx {

// The file that `model` names as the `location` of external data. Throws if it is missing, or
// outside the model's folder: a model must not be able to read the user's other files.
//
// A model that is a symbolic link has two folders, the link's and its target's. In Hugging Face's
// cache the data is named in the first and lies in the second.
std::filesystem::path external_path(const std::filesystem::path& model, std::string_view location);

}  // namespace linnet::onnx
