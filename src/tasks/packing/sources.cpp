#include "tasks/packing/sources.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/log.h"
#include "engine/npu_source.h"
#include "formats/blueprint/decoding.h"
#include "formats/blueprint/source.h"
#include "formats/lef/reader.h"
#include "formats/onnx/import.h"
#include "formats/tensor_file.h"
#include "hub/language_files.h"
#include "hub/model_folder.h"
#include "hub/names.h"
#include "hub/repository.h"
#include "hub/resolve.h"
#include "ir/folding_limit.h"
#include "models/checkpoint.h"
#include "ops/registry.h"
#include "tasks/language/model_kinds.h"
#include "tasks/packing/metadata.h"
#include "tasks/packing/shared_sizes.h"
#include "tasks/speech/kokoro_family.h"
#include "tasks/speech/kokoro_voice.h"
#include "tasks/speech/staged_voice.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;
using Origin = Manifest::Origin;
using Task = Manifest::Task;

VoiceChoice all_speakers() { return {.has_all_languages = true}; }

// What commands read beside a model's weights, besides a vocabulary.
constexpr std::array kCompanions = {"config.json",
                                    "generation_config.json",
                                    "genai_config.json",
                                    "preprocessor_config.json",
                                    "processor_config.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json",
                                    "chat_template.jinja",
                                    "additional_chat_templates/tool_use.jinja",
                                    "modules.json",
                                    "sentence_bert_config.json",
                                    "config_sentence_transformers.json",
                                    "labels.txt",
                                    "labels.json",
                                    "classes.txt",
                                    "dict.txt",
                                    "inference.yml"};
// tokenizer.json makes these needless.
constexpr std::array kBareVocabularies = {"vocab.json", "merges.txt", "vocab.txt", "vocab.bin",
                                          "added_tokens.json"};

void add_if_there(Package& package, const ModelPath& folder, const std::string& name) {
  const ModelPath file = folder / name;
  if (!file.exists() || file.is_folder()) return;
  package.files[name] = lef::Bytes::of(std::string(file.read().text()));
}

void add_companions(Package& package, const ModelPath& folder) {
  for (const char* name : kCompanions) add_if_there(package, folder, name);
  add_if_there(package, folder, "tokenizer.json");
  for (const char* name : kBareVocabularies) {
    if (!package.files.contains("tokenizer.json")) add_if_there(package, folder, name);
  }
  if (!package.files.contains("modules.json")) return;
  read_json_file(folder / "modules.json", [&](const JsonField& modules) {
    for (const JsonField& module : modules.elements()) {
      const std::string path = module["path"].text();
      if (path.empty()) continue;
      if (!is_repository_path(path)) module["path"].reject("a folder beside modules.json");
      for (const char* name : {"config.json", "model.safetensors"}) {
        add_if_there(package, folder, (fs::path(path) / name).lexically_normal().generic_string());
      }
    }
  });
}

void set_manifest(Package& package, const Manifest& manifest) {
  package.files[Manifest::kFile] = lef::Bytes::of(manifest.serialize());
}

// Of `original`, which has a graph that can be stored.
std::vector<lef::GraphTensor> take_graph(Package& package, ImportedModel model) {
  std::string obstacle;
  auto tensors = package.set_graph(model, &obstacle);
  if (!tensors) fail(ErrorCode::kNotImplemented, "{} cannot be packed: {}", package.name, obstacle);
  return std::move(*tensors);
}

// One that has no single graph stays in ONNX's form.
void take_onnx(Package& package, const std::shared_ptr<const OnnxSource>& source) {
  package.original = source;
  ImportedModel model = package.import(*source);
  for (const std::string& warning : model.warnings) warn(warning);
  if (!package.set_graph(model)) return package.set_graph(lef::store_onnx(*source));
  // A voice's inputs are Linnet's own.
  if (package.manifest().task != Task::kSpeech) untie_sizes(package, source, model);
}

// For a voice that no stored graph can hold, as when it ends in Griffin-Lim.
void take_stages(Package& package, const fs::path& manifest) {
  package.files[std::string(kStagedManifestName)] =
      lef::Bytes::of(std::string(MappedFile(manifest).text()));
  for (const VoiceStage& stage : read_json_file(manifest, StagedManifest::parse).stages) {
    const std::string& name = stage.subject;
    if (stage.kind == VoiceStage::Kind::kOperator || name.empty()) continue;
    const fs::path file = file_of_voice(manifest, name);
    if (stage.kind == VoiceStage::Kind::kConstant) {
      package.tensors.emplace(name, Constant(read_tensor_file(file)));
      continue;
    }
    const lef::GraphParts parts =
        lef::store_onnx(*OnnxSource::from_file(file), nullptr, name + '/');
    package.graphs[name] = parts.graph;
    for (const lef::GraphTensor& tensor : parts.tensors) {
      package.tensors.emplace(tensor.name, tensor.constant);
    }
  }
}

Package of_lef(const fs::path& file) {
  const std::shared_ptr<const lef::Reader> reader = lef::Reader::open(file);
  reader->check();
  Package package = {file.string(), reader->metadata()};
  for (const lef::Entry& entry : reader->entries()) {
    using enum lef::Entry::Kind;
    if (entry.kind == kFile) package.files[entry.name] = reader->content(entry);
    if (entry.kind == kGraph || entry.kind == kOnnxGraph) {
      package.graphs[entry.name] = reader->graph(entry.name).value();
    }
    if (entry.kind != kTensor) continue;
    package.tensors.emplace(entry.name, reader->tensor(entry.name).value());
    package.order.push_back(entry.name);
    if (entry.coding != lef::Coding()) package.coded[entry.name] = reader->coded(entry);
  }
  package.original = subject_in(folder_of(reader));
  return package;
}

Package of_voice(const Voice& voice) {
  Package package = {voice.model.string()};
  Manifest manifest = {.task = Task::kSpeech, .has_speed = voice.config.has_speed};
  if (voice.packed != nullptr) package = of_lef(voice.model);  // with a choice of Kokoro's voices
  package.files.clear();
  if (voice.config.family->traits().name == "kokoro") {
    manifest.origin = Origin::kKokoro;
    for (auto& [name, content] : kokoro_files(voice.config)) {
      package.files[name] = lef::Bytes::of(std::move(content));
    }
  } else {
    package.files[kPackedVoiceConfig] = lef::Bytes::of(voice.config_text());
  }
  set_manifest(package, manifest);
  if (voice.packed != nullptr) return package;

  if (voice.source == nullptr) {
    take_onnx(package, OnnxSource::from_file(voice.model));
    return package;
  }
  package.original = voice.source;
  ImportedModel model = package.import(*voice.source);
  manifest.origin = Origin::kStages;
  manifest.keeps_stages = !package.set_graph(model);
  if (manifest.keeps_stages) take_stages(package, voice.model);
  set_manifest(package, manifest);
  return package;
}

Package of_checkpoint(const fs::path& folder) {
  Package package = {folder.string()};
  add_companions(package, folder);
  const std::optional<CheckpointTask> task = checkpoint_task(folder);
  // Such a T5 often has no decoder.
  const bool is_half =
      task == CheckpointTask::kRewritesText && package.files.contains("modules.json");
  const auto open = [&](const ModelPath& files) {
    return is_half ? EncoderCheckpoint::open(files, "").source : Checkpoint::open(files).source;
  };
  package.original = open(folder);  // which names an unknown architecture
  set_manifest(package,
               {is_half ? Task::kEmbedding : packed_task(task.value()), Origin::kCheckpoint});
  package.tensors = read_safetensors_folder(folder);
  take_graph(package, package.import(*open(package.folder())));

  // Such as the causal masks that older versions of transformers saved.
  const std::set<std::string> read(package.order.begin(), package.order.end());
  std::erase_if(package.tensors, [&](const auto& entry) {
    return entry.second.shape().elements() >= FoldingLimit::kLargeElements &&
           !read.contains(entry.first);
  });
  return package;
}

std::optional<blueprint::Decoding> decoding_of(const blueprint::Blueprint& blueprint) {
  try {
    return blueprint::Decoding::plan(blueprint, "", false);
  } catch (const Error&) {
    return std::nullopt;  // it writes no text
  }
}

Package of_blueprint(const blueprint::Files& files) {
  const auto blueprint = blueprint::Blueprint::read(files);
  Package package = {blueprint->name};
  add_companions(package, files.folder());
  package.original = blueprint::source_of(blueprint);
  Manifest manifest = blueprint::manifest_of(*blueprint);
  const bool has_tokenizer = holds_tokenizer(files.folder().string());
  if (const auto decoding = has_tokenizer ? decoding_of(*blueprint) : std::nullopt) {
    manifest.task = decoding->encoder ? Task::kRewriting : Task::kGeneration;
    manifest.source_file = files.config.filename();
    add_if_there(package, files.folder(), manifest.source_file);
    for (const blueprint::TensorInfo& tensor : blueprint->tensors) {
      if (tensor.constant) package.tensors.emplace(tensor.name, *tensor.constant);
    }
  } else {
    package.files.erase(files.config.filename());
  }
  set_manifest(package, manifest);
  take_graph(package, package.import(*package.original));
  return package;
}

// Null if it is no causal decoder.
std::shared_ptr<const ModelSource> step_of(const std::shared_ptr<const OnnxSource>& source,
                                           const ModelPath& folder) {
  if (checkpoint_task(folder) == CheckpointTask::kEncodesText) return nullptr;
  try {
    return onnx_decoder_step(source, folder, {.all_logits = true});
  } catch (const Error&) {
    return nullptr;
  }
}

Package of_onnx(const LanguageFiles& files) {
  Package package = {files.onnx.string()};
  add_companions(package, files.folder);
  for (const char* name : {"config.json", "genai_config.json", "generation_config.json"}) {
    add_if_there(package, files.onnx.parent_path(), name);
  }
  const std::shared_ptr<const OnnxSource> source = OnnxSource::from_file(files.onnx);
  const std::vector<DeclaredPort> inputs = source->declare(standard_ops()).inputs;
  const bool reads_text = holds_tokenizer(files.folder) &&
                          std::ranges::count(inputs, "input_ids", &DeclaredPort::name) > 0;
  package.original = reads_text ? step_of(source, package.folder()) : nullptr;
  if (package.original != nullptr) {
    set_manifest(package, {Task::kGeneration, Origin::kOnnx, files.onnx.filename().string()});
    package.set_graph(lef::store_onnx(*source));
  } else {
    set_manifest(package, {reads_text ? Task::kEmbedding : Task::kGraph});
    take_onnx(package, source);
  }
  return package;
}

bool has_stages(const std::string& model) {
  const std::string manifest(kStagedManifestName);
  std::error_code absent;
  if (fs::exists(model, absent)) return fs::exists(fs::path(model) / manifest, absent);
  const HubSettings settings = HubSettings::from_environment();
  if (!is_repository_name(model) || fs::path(model).extension() == ".onnx" ||
      fs::is_directory(fs::path(model).parent_path(), absent)) {
    return false;
  }
  Repository repository(settings, model);
  if (settings.offline || !repository.cache().commits().empty()) {
    return repository.find({manifest}).has_value();
  }
  return std::ranges::count(repository.list(), manifest) > 0;
}

// A folder or a repository that has both safetensors and ONNX files stands for the safetensors.
LanguageFiles find_files(const std::string& model) {
  const fs::path path = model;
  std::error_code absent;
  const bool is_weights = path.filename() == "config.json" || path.extension() == ".safetensors";
  const bool is_voice_name = !path.has_parent_path() && !fs::exists(path, absent);
  if (is_weights || (!is_voice_name && path.extension() != ".json" &&
                     (path.extension() == ".onnx" || !fs::is_regular_file(path, absent)))) {
    return resolve_language_files(model);
  }
  const fs::path file = resolve_voice(model);
  return {file.has_parent_path() ? file.parent_path() : ".", file};
}

// Finds the files, and gives what then reads them.
struct Found {
  fs::path file;  // the main one, or a folder
  std::function<Package()> read;
};

Found find_voice(const std::string& model, const fs::path& file) {
  return {file, [model] { return of_voice(Voice::named(model, all_speakers())); }};
}

Found find_model(const std::string& model) {
  const auto lef = [](const fs::path& file) {
    return Found{file, [file] { return of_lef(file); }};
  };
  const auto blueprint = [](const blueprint::Files& files) {
    return Found{files.config.string(), [files] { return of_blueprint(files); }};
  };
  if (is_packed_file(model)) return lef(model);
  if (open_if_npu_bundle(model)) {
    fail(ErrorCode::kInvalidArgument,
         "{} is already compiled for the NPU; pack the model that it was made from", model);
  }
  if (const auto voice = open_named_kokoro(model, all_speakers())) {
    return find_voice(model, voice->model);
  }
  if (const auto files = blueprint::Files::find(model)) return blueprint(*files);
  if (has_stages(model)) return find_voice(model, resolve_voice(model));

  const LanguageFiles files = find_files(model);
  const fs::path& path = files.onnx.empty() ? files.folder : files.onnx;
  if (is_packed_file(path)) return lef(path);
  if (files.onnx.empty()) {
    if (const auto found = blueprint::Files::find(path)) return blueprint(*found);
    return {path, [path] { return of_checkpoint(path); }};
  }
  if (Voice::is_described(path)) return find_voice(path.string(), path);
  if (is_kokoro_model(path)) return find_voice(model, path);
  return {path, [files] { return of_onnx(files); }};
}

uint64_t bytes_of(const MappedFileLog& log) {
  std::set<std::pair<uint64_t, uint64_t>> seen;
  uint64_t bytes = 0;
  for (const auto& [path, stamp] : log.entries()) {
    if (seen.emplace(stamp.device, stamp.inode).second) bytes += stamp.size;
  }
  return bytes;
}

}  // namespace

Package open_package(const std::string& model) {
  const Found found = find_model(model);
  Package package;
  {
    const MappedFileLog log;
    package = found.read();
    package.original_bytes = bytes_of(log);
  }
  if (!is_packed_file(found.file)) package.metadata = find_metadata(package, model, found.file);
  return package;
}

}  // namespace linnet::packing
