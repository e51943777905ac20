// From any model to one LEF file. See docs/packing.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/model.h"
#include "formats/lef/writer.h"
#include "formats/packed_folder.h"
#include "tasks/packing/distance.h"

namespace linnet::packing {

struct PackOptions {
  std::string model;  // any name that a command takes
  std::filesystem::path output;

  std::string weights;     // empty keeps each tensor's type
  bool compress = false;   // with zstd
  lef::Metadata metadata;  // in place of the source's
  std::optional<std::filesystem::path> labels;

  bool measures = true;
  std::optional<std::filesystem::path> samples;  // a folder, in place of the usual ones
  ModelOptions engine;
};

struct PackReport {
  Manifest::Task task = Manifest::Task::kGraph;
  uint64_t source_bytes = 0;
  lef::Writer::Result file;
  lef::Metadata metadata;
  std::optional<Distance> distance;  // of the file from the source
  std::vector<std::string> notes;    // a line for each thing that a step has to tell
};

// The output appears whole or not at all, and may be the model itself.
PackReport pack(const PackOptions& options);

}  // namespace linnet::packing
