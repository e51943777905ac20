#pragma once

#include <list>
#include <mutex>

#include "engine/compile.h"
#include "engine/model.h"
#include "formats/onnx/import.h"
#include "runtime/program.h"

namespace linnet {

// A model file, compiled for one device. Thread-safe.
//
// Nearly every model has one Program for all inputs. One that takes axes as an input, or leaves a
// rank open, is compiled when those are known, and the latest few of its Programs are kept.
class LoadedModel {
 public:
  LoadedModel(std::filesystem::path path, const ModelOptions& options, Tiling tiling = Tiling::kOn);

  const std::filesystem::path& path() const { return path_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::string& device() const { return device_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  ThreadPool& pool() const { return pool_; }
  int64_t compilations() const;

  // The tensors in the model's order. Throws if one is unknown, repeated or missing.
  std::vector<TensorView> arrange(std::span<const NamedTensor> inputs) const;

  // For inputs that arrange() accepts.
  std::shared_ptr<const Program> program_for(std::span<const NamedTensor> inputs) const;

 private:
  struct Specialization {
    std::vector<NeededInput> needed;
    std::string key;
    std::shared_ptr<const Program> program;
  };

  void add_specialization(ImportedModel imported, std::span<const NamedTensor> inputs) const;

  std::filesystem::path path_;
  std::unique_ptr<Backend> backend_;
  Tiling tiling_;
  std::string device_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<std::string> warnings_;
  mutable ThreadPool pool_;
  mutable std::mutex mutex_;
  mutable std::list<Specialization> specializations_;  // the most recently used first
  mutable int64_t compilations_ = 0;
};

}  // namespace linnet
