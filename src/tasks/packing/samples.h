// Inputs on which a packed model is compared with its source.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/model.h"
#include "tasks/packing/package.h"

namespace linnet::packing {

// The inputs of one run.
struct Sample {
  void add(std::string name, Tensor tensor);

  std::vector<NamedTensor> inputs;
  std::vector<Tensor> tensors;  // which keep those alive
  std::string origin;           // how they were made, if that needs telling
};
using Samples = std::vector<Sample>;

// `model` is that of the package's source() or `original`. Both give at least one sample, or throw.

// A few sentences for a model that reads text, and else made-up tensors.
Samples usual_samples(const Package& package, const Model& model);

// From tensor files, pictures, texts and recordings, as docs/packing.md describes.
Samples read_samples(const std::filesystem::path& folder, const Package& package,
                     const Model& model);

}  // namespace linnet::packing
