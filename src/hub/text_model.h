// Models of text, whose weights may be safetensors or an ONNX file.
#pragma once

#include <filesystem>
#include <string>

namespace linnet {

struct TextModel {
  // Has the tokenizer, the configs, and the modules that sentence-transformers lists.
  std::filesystem::path folder;
  std::filesystem::path onnx;  // empty if the folder has safetensors
};

// `model` is as for resolve_model_folder(), and safetensors come first unless it names an ONNX
// file. That may lie one folder below its tokenizer.
TextModel resolve_text_model(const std::string& model);

}  // namespace linnet
