#include "hub/model_folder.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/json_field.h"
#include "base/log.h"
#include "hub/names.h"
#include "hub/repository.h"
#include "hub/resolve.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;
using Has = std::function<bool(const std::string&)>;

constexpr const char* kNpuBundle = "npu_model.bin";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kWeightIndex = "model.safetensors.index.json";

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
}

bool is_pickle(const std::string& name) {
  return ends_with_any(name, {".pt", ".pth", ".ckpt", ".pkl"}) ||
         (name.ends_with(".bin") && name.find("model") != std::string::npos);
}

bool is_gguf(const std::string& name) { return name.ends_with(".gguf"); }

bool is_usable(const std::string& name) { return ends_with_any(name, {".safetensors", ".onnx"}); }

bool names_a_file(const std::string& name) {
  return is_usable(name) || is_pickle(name) || is_gguf(name) ||
         ends_with_any(name, {".json", ".txt", ".bin", ".model", ".lef"});
}

// With those one folder down, where exporters put ONNX files.
Names files_in(const fs::path& folder) {
  Names names = onnx_files_in(folder, 1);
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    names.push_back(entry.path().filename().string());
  }
  return names;
}

void check_weights(const Names& files, const std::string& model) {
  if (std::ranges::any_of(files, is_usable)) return;
  if (std::ranges::count(files, kNpuBundle) > 0) {
    fail(ErrorCode::kInvalidArgument,
         "{} is already compiled for the NPU; name the model that it was made from", model);
  }
  if (std::ranges::any_of(files, is_pickle)) {
    fail(ErrorCode::kNotImplemented,
         "{} has its weights only as a pickle checkpoint, which can run code when it is read; "
         "convert it to safetensors, as transformers' save_pretrained does",
         model);
  }
  if (std::ranges::any_of(files, is_gguf)) {
    fail(ErrorCode::kNotImplemented,
         "{} has its weights only as GGUF; name the original model, which has safetensors, and "
         "quantise it with --weights",
         model);
  }
}

// A file stands for its folder, so it must be the one whose weights are then read.
void check_named_weights(const fs::path& file, const std::string& model) {
  const std::string name = file.filename().string();
  check_weights({name}, model);
  if (!is_usable(name) || name == kWeights) return;
  fail(ErrorCode::kInvalidArgument,
       "{} cannot run by itself; name a folder with config.json and {}", model, kWeights);
}

bool has_tokenizer(const Has& has) {
  return has("tokenizer.json") || (has("vocab.json") && has("merges.txt")) || has("vocab.txt") ||
         has("vocab.bin");
}

// The files to look for, but for shards and modules. Those that another makes needless are left
// out.
Names candidates(ModelFiles wanted, const Has& has) {
  Names names = {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                 "chat_template.jinja", "additional_chat_templates/tool_use.jinja"};
  const bool is_bare = !has("tokenizer.json");
  if (is_bare) {
    names.insert(names.end(),
                 {"vocab.json", "merges.txt", "vocab.txt", "vocab.bin", "added_tokens.json"});
  }
  // It tells the family of a bare vocabulary.
  if (is_bare || wanted != ModelFiles::kTokenizer) names.emplace_back("config.json");
  if (wanted != ModelFiles::kTokenizer) {
    names.insert(names.end(), {"generation_config.json", "preprocessor_config.json", "modules.json",
                               "sentence_bert_config.json", "config_sentence_transformers.json"});
  }
  if (wanted == ModelFiles::kSettings && !has("config.json")) {
    names.emplace_back("genai_config.json");
  }
  if (wanted == ModelFiles::kAll) {
    names.emplace_back(kWeights);
    if (!has(kWeights)) names.emplace_back(kWeightIndex);
  }
  return names;
}

// The files that the index in `folder` names, unless the weights are in one piece.
std::set<std::string> shards_in(const fs::path& folder) {
  if (is_file(folder / kWeights) || !is_file(folder / kWeightIndex)) return {};
  return read_json_file(folder / kWeightIndex, [](const JsonField& index) {
    std::set<std::string> shards;
    const JsonField files = index["weight_map"];
    for (const std::string& tensor : files.keys()) {
      const std::string file = files[tensor].text();
      if (!is_repository_path(file)) files[tensor].reject("a file in the model's folder");
      shards.insert(file);
    }
    return shards;
  });
}

// The files of the modules that sentence-transformers lists in `folder`.
Names module_files_in(const fs::path& folder) {
  if (!is_file(folder / "modules.json")) return {};
  return read_json_file(folder / "modules.json", [](const JsonField& modules) {
    Names files;
    for (const JsonField& module : modules.elements()) {
      const std::string type = module["type"].text();
      if (!ends_with_any(type, {".Pooling", ".Dense"})) continue;
      const std::string path = module["path"].text();
      if (!is_repository_path(path)) module["path"].reject("a folder beside modules.json");
      files.push_back(path + "/config.json");
      if (type.ends_with(".Dense")) files.push_back(path + '/' + kWeights);
    }
    return files;
  });
}

// One folder of a repository.
class RemoteFolder {
 public:
  RemoteFolder(std::string model, const std::string& name, std::string prefix, ModelFiles wanted)
      : model_(std::move(model)),
        prefix_(std::move(prefix)),
        wanted_(wanted),
        repository_(settings_, name) {}

  fs::path resolve() {
    const std::string usual = repository_.cache().default_model().value_or("");
    if (prefix_.empty() && usual.ends_with(".lef")) {
      if (const auto snapshot = repository_.find({usual})) return *snapshot / usual;
    }
    std::optional<fs::path> usable;
    for (const std::string& commit : repository_.cache().commits()) {
      const bool is_enough = can_run(commit);
      const bool lacks_weights = !is_enough && has_no_safetensors(commit);
      if (is_complete(commit) && (is_enough || lacks_weights || wanted_ == ModelFiles::kSettings)) {
        if (lacks_weights) check_weights(files_in(folder_at(commit)), model_);
        return folder_at(commit);
      }
      if (is_enough && !usable) usable = folder_at(commit);
    }
    // Another program cached it, and left no word of which other files exist.
    if (usable && settings_.offline) return *usable;
    try {
      return download();
    } catch (const Error& error) {
      if (!usable || error.code() != ErrorCode::kIo) throw;
      warn(fmt::format("using what is cached of {}, which may lack settings: {}", model_,
                       error.what()));
      return *usable;
    }
  }

 private:
  fs::path folder_at(const std::string& commit) const {
    return (repository_.cache().snapshot(commit) / prefix_).parent_path();  // less the final slash
  }

  Has cached_at(const std::string& commit) const {
    return [folder = folder_at(commit)](const std::string& name) { return is_file(folder / name); };
  }

  bool can_run(const std::string& commit) const {
    const Has has = cached_at(commit);
    if (wanted_ != ModelFiles::kAll) return has_tokenizer(has);
    return has("config.json") && (has(kWeights) || has(kWeightIndex)) &&
           std::ranges::all_of(shards_in(folder_at(commit)), has);
  }

  // As in a repository of ONNX files.
  bool has_no_safetensors(const std::string& commit) const {
    return wanted_ == ModelFiles::kAll &&
           repository_.cache().is_marked_absent(commit, prefix_ + kWeights) &&
           repository_.cache().is_marked_absent(commit, prefix_ + kWeightIndex);
  }

  bool is_complete(const std::string& commit) const {
    const Has has = cached_at(commit);
    const auto is_settled = [&](const std::string& name) {
      return has(name) || repository_.cache().is_marked_absent(commit, prefix_ + name);
    };
    return std::ranges::all_of(candidates(wanted_, has), is_settled) &&
           std::ranges::all_of(module_files(commit), is_settled);
  }

  Names module_files(const std::string& commit) const {
    return wanted_ == ModelFiles::kTokenizer ? Names() : module_files_in(folder_at(commit));
  }

  fs::path download() {
    Names listed;
    for (const std::string& path : repository_.list()) {
      if (path.starts_with(prefix_)) listed.push_back(path.substr(prefix_.size()));
    }
    if (const auto packed = choose_packed(listed, repository_.name() + ':' + prefix_)) {
      const std::string path = prefix_ + *packed;
      const fs::path snapshot = repository_.update({path});
      if (prefix_.empty()) repository_.cache().set_default_model(path);
      return snapshot / path;
    }
    const Has has = [&](const std::string& name) { return std::ranges::count(listed, name) > 0; };
    if (wanted_ == ModelFiles::kAll) {
      check_weights(listed, model_);
      // An ONNX file's config may lie in the folder above it.
      const auto is_onnx = [](const std::string& name) { return name.ends_with(".onnx"); };
      if (!has("config.json") && std::ranges::none_of(listed, is_onnx)) {
        fail(ErrorCode::kModel, "{} has no config.json; name a model for transformers", model_);
      }
    } else if (wanted_ == ModelFiles::kTokenizer && !has_tokenizer(has)) {
      fail(ErrorCode::kModel,
           "{} has no tokenizer.json, vocab.json or vocab.txt; name a model that has one", model_);
    }

    Names absent;
    const auto fetch = [&](const Names& names) {
      Names present;
      for (const std::string& name : names)
        (has(name) ? present : absent).push_back(prefix_ + name);
      return repository_.update(present).filename().string();
    };
    const std::string commit = fetch(candidates(wanted_, has));
    fetch(module_files(commit));
    if (wanted_ == ModelFiles::kAll) {
      Names shards;
      for (const std::string& name : shards_in(folder_at(commit))) shards.push_back(prefix_ + name);
      repository_.update(shards);
    }
    for (const std::string& path : absent) repository_.cache().mark_absent(commit, path);
    return folder_at(commit);
  }

  HubSettings settings_ = HubSettings::from_environment();
  std::string model_;
  std::string prefix_;  // empty, or ending in a slash
  ModelFiles wanted_;
  Repository repository_;
};

}  // namespace

std::optional<std::string> choose_packed(const Names& paths, const std::string& prefix) {
  if (std::ranges::any_of(paths, is_usable)) return std::nullopt;
  Names packed = paths;
  std::erase_if(packed, [](const std::string& path) { return !path.ends_with(".lef"); });
  if (packed.empty()) return std::nullopt;
  if (packed.size() == 1) return packed.front();
  if (std::ranges::count(packed, "model.lef") > 0) return "model.lef";
  fail(ErrorCode::kInvalidArgument, "there are {} LEF files to choose from; name one, as in {}{}",
       packed.size(), prefix, std::ranges::min(packed));
}

bool is_packed_file(const fs::path& file) {
  if (!is_file(file)) return false;
  if (file.extension() == ".lef" || file.extension() == ".lefx") return true;
  std::string magic(4, '\0');
  std::ifstream(file, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == "LEED" || magic == "LEEX";
}

fs::path resolve_tokenizer(const std::string& model) {
  std::error_code absent;
  const bool is_local_file = fs::exists(model, absent) && !fs::is_directory(model, absent);
  return is_local_file ? fs::path(model) : resolve_model_folder(model, ModelFiles::kTokenizer);
}

bool holds_tokenizer(const fs::path& folder) {
  return has_tokenizer([&](const std::string& name) { return is_file(folder / name); });
}

fs::path resolve_model_folder(const std::string& model, ModelFiles wanted) {
  if (model.empty()) fail(ErrorCode::kInvalidArgument, "the model's name is empty");
  fs::path path = model;
  std::error_code error;
  if (const fs::file_status status = fs::status(path, error); fs::exists(status)) {
    if (is_packed_file(path)) return path;
    const bool is_folder = fs::is_directory(status);
    if (is_folder && (wanted == ModelFiles::kAll || !holds_tokenizer(path))) {
      if (const auto packed = choose_packed(files_in(path), (path / "").string()))
        return path / *packed;
    }
    if (wanted == ModelFiles::kAll) {
      is_folder ? check_weights(files_in(path), model) : check_named_weights(path, model);
    }
    return is_folder ? path : path.has_parent_path() ? path.parent_path() : ".";
  }

  const size_t colon = model.find(':');
  const std::string name = model.substr(0, colon);
  std::error_code absent;
  const bool looks_local = colon == std::string::npos &&
                           (names_a_file(model) || fs::is_directory(path.parent_path(), absent));
  if (looks_local || !is_repository_name(name)) {
    fail(ErrorCode::kIo, "cannot read {}: {}; name a folder, or a model on the hub as owner/name",
         model, error.message());
  }
  if (colon == std::string::npos) return RemoteFolder(model, name, "", wanted).resolve();

  std::string inside = model.substr(colon + 1);
  if (inside.ends_with('/')) inside.pop_back();
  if (!is_repository_path(inside)) {
    fail(ErrorCode::kInvalidArgument, "'{}' is not a path inside {}", inside, name);
  }
  if (inside.ends_with(".lef")) return resolve_model(model);
  if (wanted == ModelFiles::kAll && names_a_file(inside)) check_named_weights(inside, model);
  const std::string prefix =
      names_a_file(inside) ? inside.substr(0, inside.rfind('/') + 1) : inside + '/';
  return RemoteFolder(model, name, prefix, wanted).resolve();
}

}  // namespace linnet
