#pragma once

#include <filesystem>
#include <string>

namespace linnet {

struct LanguageFiles {
  std::filesystem::path
      folder;                  // with the tokenizer and the configs, and any safetensors; or a LEF
  std::filesystem::path onnx;  // empty if the weights are in `folder`
};

// As resolve_model_folder() for kAll, but `model` may also be an ONNX file, or a folder or a
// repository that has one and no safetensors. Its tokenizer lies beside it or one folder up.
LanguageFiles resolve_language_files(const std::string& model);

// The file's own, unless it lies in `onnx` below the configs, as Optimum has it.
std::filesystem::path folder_with_configs(const std::filesystem::path& onnx);

}  // namespace linnet
