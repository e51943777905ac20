#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "tasks/packing/distance.h"
#include "tasks/packing/samples.h"

namespace linnet::packing {

// Samples, and what a package's original gives for them.
class Trial {
 public:
  // `model` is the original's. Without a folder, the samples are the usual ones.
  Trial(const Package& package, const std::shared_ptr<const Model>& model,
        const std::optional<std::filesystem::path>& folder);

  const Samples& samples() const { return samples_; }  // a voice's have its usual noise
  OutputKind kind() const { return kind_; }

  // Of another form of the model. A voice speaks without noise.
  Distance measure(const std::shared_ptr<const Model>& model) const;

 private:
  std::vector<Outputs> run(const std::shared_ptr<const Model>& model) const;

  Samples samples_;
  OutputKind kind_;
  int sample_rate_ = 0;
  std::vector<Outputs> expected_;
};

}  // namespace linnet::packing
