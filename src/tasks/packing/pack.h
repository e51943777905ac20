// From any model to one LEF file. See docs/packing.md.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/model.h"
#include "formats/lef/writer.h"
#include "formats/packed_folder.h"
#include "tasks/packing/distance.h"

namespace linnet::packing {

// In bytes, or as a share of the source's size.
struct SizeLimit {
  uint64_t bytes(uint64_t source_bytes) const {
    return static_cast<uint64_t>(is_share ? amount * static_cast<double>(source_bytes) : amount);
  }

  double amount = 0;
  bool is_share = false;
};

struct PackOptions {
  std::string model;  // any name that a command takes
  std::filesystem::path output;

  std::string weights;     // empty keeps each tensor's type
  bool compress = false;   // with zstd
  lef::Metadata metadata;  // in place of the source's
  std::optional<std::filesystem::path> labels;

  std::optional<std::filesystem::path> calibration;  // a folder of samples, for static int8

  double prune = 0;  // the share of each layer's blocks that become zeros
  // For mixed weights, one at most. The error is a Distance's value.
  std::optional<double> max_error;
  std::optional<SizeLimit> max_size;
  std::function<void(double share)> on_progress;  // of measuring the layers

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

// The same into `bytes`. The output is only a name for messages.
PackReport pack_in_memory(const PackOptions& options, const std::shared_ptr<std::string>& bytes);

}  // namespace linnet::packing
