// Models that are folders of Hugging Face files, not single ONNX files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

enum class ModelFiles {
  kTokenizer,  // with its configs and chat template
  kSettings,   // those and the model's configs, of which the folder need have none
  kAll,        // those, and its safetensors weights
};

// The folder that holds whichever of the `wanted` files the model has, downloaded if need be.
// `model` is a local folder, a file in one, owner/name or owner/name:folder/in/repo.
//
// A LEF file stands for a folder: this gives its path if `model` names one, or a folder or a
// repository whose only weights are one.
//
// What is cached makes no request. For kAll, weights that exist only as pickle or GGUF are refused.
std::filesystem::path resolve_model_folder(const std::string& model, ModelFiles wanted);

// The same for a tokenizer, except that any local file stays as it is.
std::filesystem::path resolve_tokenizer(const std::string& model);

// The LEF file among a folder's `paths`, unless they hold other weights. `prefix` is what the user
// puts before a path to name that file. Throws if there are several to choose from.
std::optional<std::string> choose_packed(const std::vector<std::string>& paths,
                                         const std::string& prefix);

// Whether a local file begins as a LEF or LEFX file does, or is called so.
bool is_packed_file(const std::filesystem::path& file);

bool holds_tokenizer(const std::filesystem::path& folder);

}  // namespace linnet
