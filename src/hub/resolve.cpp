#include "hub/resolve.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/suggest.h"
#include "hub/model_folder.h"
#include "hub/names.h"
#include "hub/repository.h"
#include "hub/voices.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

// Where exporters put the full-precision model, when variants lie beside it.
constexpr std::array kUsualPaths = {"model.onnx", "onnx/model.onnx"};
constexpr std::array kFileExtensions = {".onnx",        ".json", ".lef", ".ort", ".pb",
                                        ".safetensors", ".bin",  ".pt",  ".npz", ".pth",
                                        ".npy",         ".wav",  ".txt"};
constexpr std::array kStageExtensions = {".onnx", ".json", ".npy", ".pb", ".onnx_data", ".data"};
// What a Kokoro model has in place of a Piper voice's config.
constexpr std::array kKokoroCompanions = {"tokenizer.json", "config.json", "voices/af_heart.bin"};
constexpr const char* kCheckpointConfig = "config.json";
constexpr const char* kNpuBundle = "npu_model.bin";
constexpr int kFolderDepth = 1;
constexpr int kSnapshotDepth = 8;
constexpr size_t kMaxListed = 4;

bool contains(const std::vector<std::string>& paths, const std::string& path) {
  return std::ranges::find(paths, path) != paths.end();
}

bool is_only_checkpoint(const std::vector<std::string>& paths) {
  const auto is_onnx = [](const std::string& path) { return path.ends_with(".onnx"); };
  return std::ranges::none_of(paths, is_onnx) && contains(paths, kCheckpointConfig) &&
         (contains(paths, "model.safetensors") || contains(paths, "model.safetensors.index.json"));
}

bool is_only_npu_bundle(const std::vector<std::string>& paths) {
  return contains(paths, kNpuBundle) && std::ranges::none_of(paths, [](const std::string& path) {
           return path.ends_with(".onnx") || path.ends_with(".safetensors") ||
                  path.ends_with(".lef");
         });
}

// A blueprint need have no weights, and may call them X_weights.safetensors.
bool is_run_as_folder(const std::vector<std::string>& paths) {
  const auto has = [&](std::string_view end) {
    return std::ranges::any_of(paths, [&](const std::string& path) { return path.ends_with(end); });
  };
  return !has(".onnx") && (contains(paths, kCheckpointConfig) || has("_weights.safetensors"));
}

// `prefix` is what the user puts before a path to name that model.
std::string choose_model(const std::vector<std::string>& paths, const std::string& place,
                         const std::string& prefix) {
  if (const auto packed = choose_packed(paths, prefix)) return *packed;
  std::vector<std::string> models = paths;
  std::erase_if(models, [](const std::string& path) { return !path.ends_with(".onnx"); });
  if (models.empty()) {
    fail(ErrorCode::kInvalidArgument, "{} holds no .onnx file; export the model to ONNX", place);
  }
  if (models.size() == 1) return models.front();
  for (const char* usual : kUsualPaths) {
    if (contains(models, usual)) return usual;
  }
  std::string listed = models.front();
  for (size_t i = 1; i < std::min(models.size(), kMaxListed); ++i) listed += ", " + models[i];
  fail(ErrorCode::kInvalidArgument, "{} holds {} ONNX models ({}{}); name one, as in {}{}", place,
       models.size(), listed, models.size() > kMaxListed ? ", ..." : "", prefix, models.front());
}

// The models, configs and constants in and below a manifest's folder.
std::vector<std::string> with_stages(const std::string& manifest,
                                     const std::vector<std::string>& paths) {
  const std::string folder = fs::path(manifest).remove_filename().string();
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    const auto is_its = [&](const char* extension) { return path.ends_with(extension); };
    const bool is_stage = std::ranges::any_of(kStageExtensions, is_its);
    if (is_stage && path.starts_with(folder) && path != manifest) files.push_back(path);
  }
  files.push_back(manifest);
  return files;
}

// NAME.onnx.json or NAME.json, and external data such as NAME.onnx_data or NAME.onnx.data. The
// model comes last, so that a cached model is a complete one.
std::vector<std::string> with_companions(const std::string& model,
                                         const std::vector<std::string>& paths) {
  if (fs::path(model).filename() == kStagedManifestName) return with_stages(model, paths);
  const std::string short_config = fs::path(model).replace_extension(".json").string();
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    const bool companion = path == model + ".json" || path == short_config ||
                           path.starts_with(model + "_data") || path.starts_with(model + ".data");
    if (companion && path != model) files.push_back(path);
  }
  files.push_back(model);
  return files;
}

std::vector<std::string> files_for(const std::string& model, const std::vector<std::string>& paths,
                                   bool needs_config) {
  std::vector<std::string> files = with_companions(model, paths);
  const bool has_config =
      std::ranges::any_of(files, [](const std::string& file) { return file.ends_with(".json"); });
  if (!needs_config || has_config || model.ends_with(".lef")) return files;
  for (const char* companion : kKokoroCompanions) {
    if (contains(paths, companion)) files.insert(files.begin(), companion);
  }
  return files;
}

std::optional<fs::path> cached_file(const Repository& repository, const std::string& path,
                                    bool needs_config) {
  std::optional<fs::path> snapshot;
  if (needs_config && path.ends_with(".onnx")) {
    snapshot = repository.find({path, path + ".json"});
    if (!snapshot)
      snapshot =
          repository.find({path, fs::path(path).replace_extension(".json").generic_string()});
    for (const char* companion : kKokoroCompanions) {
      if (!snapshot) snapshot = repository.find({path, companion});
    }
  } else {
    snapshot = repository.find({path});
  }
  if (!snapshot) return std::nullopt;
  return *snapshot / path;
}

std::optional<fs::path> cached_default(const Repository& repository, bool needs_config) {
  const RepositoryCache& cache = repository.cache();
  if (const auto path = cache.default_model()) return cached_file(repository, *path, needs_config);
  for (const char* usual : kUsualPaths) {
    if (auto file = cached_file(repository, usual, needs_config)) return file;
  }
  const std::vector<std::string> commits = cache.commits();
  if (commits.empty()) return std::nullopt;
  const auto models = onnx_files_in(cache.snapshot(commits.front()), kSnapshotDepth);
  if (models.size() != 1) return std::nullopt;
  auto file = cached_file(repository, models.front(), needs_config);
  if (file) warn(fmt::format("using {}:{}, its only cached model", repository.name(), models[0]));
  return file;
}

fs::path fetch_default(Repository& repository, bool needs_config) {
  const std::string manifest(kStagedManifestName);
  if (const auto snapshot = repository.find({manifest}); snapshot && needs_config) {
    return *snapshot / manifest;
  }
  const auto checkpoint = [&] { return resolve_model_folder(repository.name(), ModelFiles::kAll); };
  if (repository.cache().default_model() == kCheckpointConfig) {
    if (!needs_config) return checkpoint();
  } else if (const auto file = cached_default(repository, needs_config)) {
    return *file;
  }
  if (!needs_config && HubSettings::from_environment().offline &&
      (repository.find({kCheckpointConfig, "model.safetensors"}) ||
       repository.find({kCheckpointConfig, "model.safetensors.index.json"}))) {
    return checkpoint();
  }
  const std::vector<std::string> paths = repository.list();
  if (!needs_config && is_only_checkpoint(paths)) {
    fs::path folder = checkpoint();
    repository.cache().set_default_model(kCheckpointConfig);
    return folder;
  }
  if (needs_config && contains(paths, manifest)) {
    return repository.update(with_stages(manifest, paths)) / manifest;
  }
  const std::string path = choose_model(paths, repository.name(), repository.name() + ":");
  const fs::path snapshot = repository.update(files_for(path, paths, needs_config));
  repository.cache().set_default_model(path);
  return snapshot / path;
}

fs::path fetch_file(Repository& repository, const std::string& path, bool needs_config) {
  if (!is_repository_path(path)) {
    fail(ErrorCode::kInvalidArgument,
         "'{}' is not a path inside {}; write one like onnx/model.onnx", path, repository.name());
  }
  if (const auto file = cached_file(repository, path, needs_config)) return *file;
  const std::vector<std::string> paths = repository.list();
  if (!contains(paths, path)) {
    const std::string suggestion = did_you_mean(path, paths);
    fail(ErrorCode::kInvalidArgument, "{} has no file {}; {}", repository.name(), path,
         suggestion.empty() ? "check the path" : suggestion);
  }
  return repository.update(files_for(path, paths, needs_config)) / path;
}

// Whether a name that no file has was still meant as one.
bool looks_local(const std::string& name) {
  const fs::path path = name;
  if (std::ranges::find(kFileExtensions, path.extension().string()) != kFileExtensions.end()) {
    return true;
  }
  if (!path.has_parent_path()) return name.starts_with('.') || name.starts_with('~');
  std::error_code absent;
  return !is_repository_name(name) || fs::is_directory(path.parent_path(), absent);
}

[[noreturn]] void fail_missing(const fs::path& path) {
  const fs::path folder = path.parent_path();
  const std::string suggestion =
      did_you_mean(path.filename().string(), onnx_files_in(folder.empty() ? "." : folder, 0));
  fail(ErrorCode::kIo, "cannot read {}: no such file; {}", path.string(),
       suggestion.empty() ? "check the path" : suggestion);
}

fs::path resolve(const std::string& name, bool needs_config) {
  if (name.empty()) fail(ErrorCode::kInvalidArgument, "the model's name is empty");
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (fs::is_directory(status)) {
    const fs::path folder = fs::path(name) / "";
    if (fs::path manifest = folder / kStagedManifestName;
        needs_config && fs::exists(manifest, error)) {
      return manifest;
    }
    std::vector<std::string> paths = onnx_files_in(name, kFolderDepth);
    for (const auto& entry : fs::directory_iterator(folder, error)) {
      if (entry.path().extension() != ".onnx") paths.push_back(entry.path().filename().string());
    }
    if (!needs_config && is_only_npu_bundle(paths)) return folder / kNpuBundle;
    if (!needs_config && is_run_as_folder(paths)) {
      return resolve_model_folder(name, ModelFiles::kAll);  // which refuses pickles and GGUF
    }
    return folder / choose_model(paths, name, folder.string());
  }
  if (fs::exists(status)) return name;

  const size_t colon = name.find(':');
  if (colon != std::string::npos && is_repository_name(name.substr(0, colon))) {
    Repository repository(HubSettings::from_environment(), name.substr(0, colon));
    return fetch_file(repository, name.substr(colon + 1), needs_config);
  }
  if (looks_local(name)) {
    if (status.type() == fs::file_type::not_found) fail_missing(name);
    fail(ErrorCode::kIo, "cannot read {}: {}", name, error.message());
  }
  if (!is_repository_name(name)) return fetch_voice(HubSettings::from_environment(), name);
  Repository repository(HubSettings::from_environment(), name);
  return fetch_default(repository, needs_config);
}

}  // namespace

fs::path resolve_model(const std::string& model) { return resolve(model, /*needs_config=*/false); }

fs::path resolve_voice(const std::string& voice) { return resolve(voice, /*needs_config=*/true); }

}  // namespace linnet
