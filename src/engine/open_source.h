#pragma once

#include <filesystem>
#include <memory>

namespace linnet {

class ModelSource;

// A folder is a Hugging Face checkpoint, and a file is ONNX.
std::shared_ptr<const ModelSource> open_source(const std::filesystem::path& path);

}  // namespace linnet
