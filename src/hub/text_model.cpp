#include "hub/text_model.h"

#include <algorithm>
#include <array>

#include "base/json_field.h"
#include "hub/model_folder.h"
#include "hub/repository.h"
#include "hub/resolve.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

fs::path folder_around(const fs::path& onnx) {
  const fs::path beside = onnx.has_parent_path() ? onnx.parent_path() : ".";
  const auto has_tokenizer = [](const fs::path& folder) {
    return std::ranges::any_of(std::array{"tokenizer.json", "vocab.json", "vocab.txt"},
                               [&](const char* name) { return is_there(folder / name); });
  };
  return !has_tokenizer(beside) && has_tokenizer(beside / "..") ? beside / ".." : beside;
}

std::vector<std::string> module_files(const JsonField& modules) {
  std::vector<std::string> files;
  for (const JsonField& module : modules.elements()) {
    const std::string type = module["type"].text();
    if (type.ends_with(".Pooling") || type.ends_with(".Dense"))
      files.push_back(module["path"].text() + "/config.json");
    if (type.ends_with(".Dense")) files.push_back(module["path"].text() + "/model.safetensors");
  }
  return files;
}

// `name` is owner/name or owner/name:folder, which is cached in `folder`.
void fetch_modules(const std::string& name, const fs::path& folder) {
  if (!is_there(folder / "modules.json")) return;
  const char* joint = name.ends_with('/') ? "" : name.find(':') == std::string::npos ? ":" : "/";
  for (const std::string& file : read_json_file(folder / "modules.json", module_files)) {
    if (!is_there(folder / file)) resolve_model(name + joint + file);
  }
}

}  // namespace

TextModel resolve_text_model(const std::string& model) {
  const bool is_local = is_there(model);
  std::string name = model;
  TextModel found;
  if (model.ends_with(".onnx")) {
    found.onnx = resolve_model(model);
    if (is_local) return {folder_around(found.onnx), found.onnx};
    name = model.substr(0, model.find(':'));
    found.folder = resolve_model_folder(name, ModelFiles::kSettings);
  } else {
    found.folder = resolve_model_folder(model, ModelFiles::kAll);
    const bool has_safetensors = is_there(found.folder / "model.safetensors") ||
                                 is_there(found.folder / "model.safetensors.index.json");
    if (!has_safetensors && (!is_local || !onnx_files_in(found.folder, 1).empty()))
      found.onnx = resolve_model(is_local ? found.folder.string() : model);
  }
  if (!is_local) fetch_modules(name, found.folder);
  return found;
}

}  // namespace linnet
