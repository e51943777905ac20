// A LEF file as the folder that it was packed from. docs/packing.md lists what it holds.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/model_path.h"

namespace linnet {

class ModelSource;

namespace lef {
class Provider;
}

// What a packed model is for, and what else its loader cannot see from the other files.
struct Manifest {
  static constexpr const char* kFile = "linnet.json";

  enum class Task : uint8_t {
    kGraph,
    kSpeech,
    kGeneration,
    kRewriting,
    kEmbedding,
    kTranscription
  };
  enum class Origin : uint8_t { kOnnx, kCheckpoint, kBlueprint, kKokoro, kStages };
  // Each port's own name, and another or an empty one.
  using Aliases = std::vector<std::pair<std::string, std::string>>;

  // The defaults, unless `folder` is packed and has one.
  static Manifest of(const ModelPath& folder);
  std::string serialize() const;

  // Whether its commands build graphs of their own from the tensors.
  bool is_rebuilt() const;

  Task task = Task::kGraph;
  Origin origin = Origin::kOnnx;
  std::string source_file;  // the name of a blueprint's config or of an ONNX decoder
  Aliases input_aliases;    // of a blueprint
  Aliases output_aliases;
  bool has_speed = true;      // these two are of a staged voice
  bool keeps_stages = false;  // in place of one graph
};

std::string_view name_of(Manifest::Task task);

ModelPath folder_of(std::shared_ptr<const lef::Provider> provider);
std::shared_ptr<const lef::Provider> provider_of(const ModelPath& path);  // null unless packed

// A LEF file as a folder. Anything else stays as it is.
ModelPath open_if_packed(const std::filesystem::path& path);

// Whether `pack` was told to round the weights so that keys and values should be rounded too.
bool has_compact_weights(const ModelPath& folder);

// Throws "FILE is a model that ...; use it with ...".
[[noreturn]] void fail_other_task(const std::string& name, Manifest::Task task);

// The graph of an ONNX or a LEF file.
std::shared_ptr<const ModelSource> open_graph_file(const std::filesystem::path& file);

}  // namespace linnet
