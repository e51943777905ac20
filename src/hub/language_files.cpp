#include "hub/language_files.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/error.h"
#include "hub/model_folder.h"
#include "hub/names.h"
#include "hub/repository.h"
#include "hub/resolve.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;

// Optimum's names for a model at full precision, the quickest first.
Names usual_paths() {
  Names paths;
  for (const char* name : {"model.onnx", "decoder_model_merged.onnx",
                           "decoder_with_past_model.onnx", "decoder_model.onnx"}) {
    paths.insert(paths.end(), {name, std::string("onnx/") + name});
  }
  return paths;
}

bool has_safetensors(const fs::path& folder) {
  std::error_code absent;
  return fs::exists(folder / "model.safetensors", absent) ||
         fs::exists(folder / "model.safetensors.index.json", absent);
}

// `prefix` is what the user puts before a path to name that file.
std::string choose_onnx(const Names& paths, const std::string& model, const std::string& prefix) {
  if (paths.size() == 1) return paths.front();
  for (const std::string& usual : usual_paths()) {
    if (std::ranges::count(paths, usual) > 0) return usual;
  }
  fail(ErrorCode::kInvalidArgument, "{} holds {} ONNX models; name one, as in {}{}", model,
       paths.size(), prefix, paths.front());
}

LanguageFiles local_onnx(const fs::path& file) {
  const fs::path beside = folder_with_configs(file);
  const fs::path above = (beside / "..").lexically_normal();
  return {!holds_tokenizer(beside) && holds_tokenizer(above) ? above : beside, file};
}

LanguageFiles remote_onnx(const std::string& repository, const fs::path& inside) {
  const fs::path file = resolve_model(fmt::format("{}:{}", repository, inside.string()));
  const auto settings_in = [&](const fs::path& folder) {
    return resolve_model_folder(folder.empty() ? repository : repository + ':' + folder.string(),
                                ModelFiles::kSettings);
  };
  const fs::path beside = inside.parent_path();
  const bool is_cached_above = !beside.empty() && local_onnx(file).folder != file.parent_path();
  if (!is_cached_above) {
    const fs::path folder = settings_in(beside);
    if (beside.empty() || holds_tokenizer(folder)) return {folder, file};
  }
  const fs::path above = settings_in(beside.parent_path());
  return {holds_tokenizer(above) ? above : folder_with_configs(file), file};
}

// Nothing if that folder of the repository has no ONNX file.
std::optional<std::string> find_remote_onnx(const std::string& model, const std::string& name,
                                            const std::string& prefix) {
  Repository repository(HubSettings::from_environment(), name);
  for (const std::string& usual : usual_paths()) {
    if (repository.find({prefix + usual})) return prefix + usual;
  }
  Names paths;
  for (const std::string& path : repository.list()) {
    if (path.starts_with(prefix) && path.ends_with(".onnx"))
      paths.push_back(path.substr(prefix.size()));
  }
  if (paths.empty()) return std::nullopt;
  return prefix + choose_onnx(paths, model, name + ':' + prefix);
}

}  // namespace

fs::path folder_with_configs(const fs::path& onnx) {
  const fs::path beside = onnx.has_parent_path() ? onnx.parent_path() : ".";
  const fs::path above = (beside / "..").lexically_normal();
  std::error_code absent;
  const bool is_below = fs::absolute(onnx, absent).parent_path().filename() == "onnx" &&
                        !fs::exists(beside / "config.json", absent) &&
                        fs::exists(above / "config.json", absent);
  return is_below ? above : beside;
}

LanguageFiles resolve_language_files(const std::string& model) {
  std::error_code absent;
  const bool is_onnx = model.ends_with(".onnx") && !fs::is_directory(model, absent);
  const bool is_local = fs::exists(model, absent);
  const std::string name = model.substr(0, model.find(':'));
  std::string inside = model.substr(std::min(name.size() + 1, model.size()));
  if (is_packed_file(model)) return {model};
  if (is_onnx) {
    if (!is_local && !inside.empty() && is_repository_name(name)) return remote_onnx(name, inside);
    return local_onnx(resolve_model(model));
  }

  const fs::path folder = resolve_model_folder(model, ModelFiles::kAll);
  if (has_safetensors(folder) || is_packed_file(folder)) return {folder};
  if (is_local) {
    const Names paths = onnx_files_in(folder, 1);
    if (paths.empty()) return {folder};
    return local_onnx(folder / choose_onnx(paths, model, (folder / "").string()));
  }
  if (!inside.empty() && !inside.ends_with('/')) inside += '/';
  const std::optional<std::string> path = find_remote_onnx(model, name, inside);
  return path ? remote_onnx(name, *path) : LanguageFiles{folder};
}

}  // namespace linnet
