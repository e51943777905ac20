// What `run` allows for a blueprint, whose own engine holds every tensor as float32.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/packed_folder.h"
#include "inputs.h"

namespace linnet::cli {

class BlueprintPorts {
 public:
  // All that follows leaves another kind of model's tensors alone.
  explicit BlueprintPorts(const std::filesystem::path& model);

  // NAME=FILE, where NAME may be the port's name in the model that was exported.
  std::vector<std::string> with_input_names(std::vector<std::string> assignments) const;
  std::vector<std::string> with_output_names(std::vector<std::string> assignments) const;

  // In the ports' types, and with `positions` if it is left out.
  Inputs complete(Inputs given, std::span<const Port> ports) const;

  // As int32 for an .i32 file.
  Tensor for_file(const NamedTensor& output, const std::filesystem::path& file) const;

 private:
  bool is_blueprint() const { return manifest_.origin == Manifest::Origin::kBlueprint; }

  Manifest manifest_;
};

}  // namespace linnet::cli
