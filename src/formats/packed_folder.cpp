#include "formats/packed_folder.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "formats/lef/reader.h"
#include "formats/lef/source.h"
#include "formats/onnx/import.h"

namespace linnet {
namespace {

// In the order of their enums.
constexpr auto kTasks = std::to_array<std::string_view>(
    {"graph", "speech", "generation", "rewriting", "embedding", "transcription"});
constexpr auto kUses = std::to_array<std::string_view>(
    {"has only a graph, and no voice config or tokenizer; use it with `linnet run`",
     "speaks; use it with `linnet speak --voice`",
     "continues text; use it with `linnet generate` or `linnet chat`",
     "turns one text into another; use it with `linnet seq2seq`",
     "encodes text; use it with `linnet embed` or `linnet run`",
     "recognises speech; use it with `linnet transcribe`"});
constexpr auto kOrigins =
    std::to_array<std::string_view>({"onnx", "checkpoint", "blueprint", "kokoro", "stages"});

struct PackedFolder : Archive {
  explicit PackedFolder(std::shared_ptr<const lef::Provider> parts)
      : provider(std::move(parts)), files(provider->file_names()) {}

  const std::vector<std::string>& names() const override { return files; }

  FileContent read(const std::string& name) const override {
    const lef::Bytes bytes = provider->file(name).value();
    return {bytes.view, bytes.owner};
  }

  std::shared_ptr<const lef::Provider> provider;
  std::vector<std::string> files;
};

// A later release may add a name, and the graph of such a file still runs.
template <typename Enum>
Enum read_name(const JsonField& field, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, field.present() ? field.text() : "");
  return static_cast<Enum>(found != names.end() ? found - names.begin() : 0);
}

Manifest::Aliases read_aliases(const JsonField& field) {
  Manifest::Aliases aliases;
  for (const JsonField& entry : field.elements()) {
    aliases.emplace_back(entry["port"].text(), entry["alias"].text());
  }
  return aliases;
}

Manifest read_manifest(const JsonField& root) {
  const JsonField file = root["source_file"];
  return {.task = read_name<Manifest::Task>(root["task"], kTasks),
          .origin = read_name<Manifest::Origin>(root["origin"], kOrigins),
          .source_file = file.present() ? file.text() : "",
          .input_aliases = read_aliases(root["input_aliases"]),
          .output_aliases = read_aliases(root["output_aliases"]),
          .has_speed = !root["has_speed"].present() || root["has_speed"].boolean(),
          .keeps_stages = root["keeps_stages"].present() && root["keeps_stages"].boolean()};
}

}  // namespace

Manifest Manifest::of(const ModelPath& folder) {
  if (folder.archive() == nullptr || !(folder / kFile).exists()) return {};
  return read_json_file(folder / kFile, read_manifest);
}

std::string Manifest::serialize() const {
  Json::Members members = {{"task", name_of(task)},
                           {"origin", kOrigins[static_cast<size_t>(origin)]}};
  const auto add_aliases = [&](const char* key, const Aliases& aliases) {
    std::vector<Json> entries;
    for (const auto& [port, alias] : aliases) {
      entries.push_back(Json::object({{"port", port}, {"alias", alias}}));
    }
    if (!entries.empty()) members.emplace_back(key, entries);
  };
  if (!source_file.empty()) members.emplace_back("source_file", source_file);
  add_aliases("input_aliases", input_aliases);
  add_aliases("output_aliases", output_aliases);
  if (!has_speed) members.emplace_back("has_speed", false);
  if (keeps_stages) members.emplace_back("keeps_stages", true);
  return Json::object(members).text();
}

bool Manifest::is_rebuilt() const {
  return (origin == Origin::kCheckpoint && task != Task::kGraph) || task == Task::kGeneration ||
         task == Task::kRewriting || keeps_stages;
}

std::string_view name_of(Manifest::Task task) { return kTasks[static_cast<size_t>(task)]; }

ModelPath folder_of(std::shared_ptr<const lef::Provider> provider) {
  const std::string name = provider->name();
  return {name, std::make_shared<const PackedFolder>(std::move(provider))};
}

std::shared_ptr<const lef::Provider> provider_of(const ModelPath& path) {
  const auto* folder = dynamic_cast<const PackedFolder*>(path.archive().get());
  return folder != nullptr ? folder->provider : nullptr;
}

ModelPath open_if_packed(const std::filesystem::path& path) {
  // The reader says what an extension is for.
  const bool is_packed = lef::is_lef(path) || lef::is_file_of(lef::Family::kExtension, path);
  return is_packed ? folder_of(lef::Reader::open(path)) : path;
}

bool has_compact_weights(const ModelPath& folder) {
  const std::shared_ptr<const lef::Provider> provider = provider_of(folder);
  if (provider == nullptr) return false;
  const auto found = provider->metadata().find("quantization");
  if (found == provider->metadata().end()) return false;
  const std::string& weights = found->second;
  return weights.starts_with("f16") || weights.starts_with("int") || weights.starts_with("mixed");
}

void fail_other_task(const std::string& name, Manifest::Task task) {
  fail(ErrorCode::kInvalidArgument, "{} is a model that {}", name,
       kUses[static_cast<size_t>(task)]);
}

std::shared_ptr<const ModelSource> open_graph_file(const std::filesystem::path& file) {
  if (auto provider = provider_of(open_if_packed(file))) return lef::source_of(std::move(provider));
  return OnnxSource::from_file(file);
}

}  // namespace linnet
