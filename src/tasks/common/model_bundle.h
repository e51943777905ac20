// One network and what lies beside it, whatever its format.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/model.h"
#include "formats/packed_folder.h"
#include "models/checkpoint.h"

namespace linnet {

struct ModelBundle {
  // An ONNX or a LEF file, a checkpoint's or a blueprint's folder, or a name on the hub.
  static ModelBundle open(const std::string& model);
  static ModelBundle of_packed(const std::string& name, const ModelPath& packed);

  // Compiles it, unless `loaded` is set.
  std::shared_ptr<const Model> load(const ModelOptions& options) const;

  // Throws if it is a checkpoint, or packed, for another task.
  void require_task(std::optional<CheckpointTask> wanted) const;

  bool is_blueprint() const { return manifest.origin == Manifest::Origin::kBlueprint; }
  bool is_checkpoint() const { return manifest.origin == Manifest::Origin::kCheckpoint; }

  // The root of a JSON file in the folder; an empty object if there is none.
  JsonField json(const std::string& file) const;

  // A text that the ONNX or the LEF file holds.
  std::optional<std::string> metadata(const std::string& key) const;

  std::string name;  // as it was given
  std::shared_ptr<const ModelSource> source;
  ModelPath folder;
  Manifest manifest;
  std::filesystem::path onnx;           // may be empty
  std::shared_ptr<const Model> loaded;  // by a caller that had to see its inputs to choose a task
};

}  // namespace linnet
