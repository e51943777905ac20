// Models that are folders of Hugging Face files, not single ONNX files.
#pragma once

#include <filesystem>
#include <string>

namespace linnet {

enum class ModelFiles {
  kTokenizer,  // with its configs and chat template
  kSettings,   // those and the model's configs, of which the folder need have none
  kAll,        // those, and its safetensors weights
};

// The folder that holds whichever of the `wanted` files the model has, downloaded if need be.
// `model` is a local folder, a file in one, owner/name or owner/name:folder/in/repo.
//
// What is cached makes no request. For kAll, weights that exist only as pickle or GGUF are refused.
std::filesystem::path resolve_model_folder(const std::string& model, ModelFiles wanted);

bool holds_tokenizer(const std::filesystem::path& folder);

}  // namespace linnet
