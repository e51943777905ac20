#pragma once

#include <list>
#include <mutex>

#include "base/allocator.h"
#include "engine/program_cache.h"
#include "runtime/program.h"
#include "runtime/scheduler.h"

namespace linnet {

// Warns, and gives the options for the CPU, if `failure` is the device's and they allow that.
std::optional<ModelOptions> fall_back(const ModelOptions& options, const Error& failure);
ModelOptions on_cpu(ModelOptions options);

// A model, compiled for one device. Thread-safe.
//
// Nearly every model has one Program for all inputs. One whose ranks or axes depend on the run is
// compiled when those are known, and the latest few of its Programs are kept. Each value that they
// depend on has a Program of its own, a question, which computes just that.
class LoadedModel {
 public:
  LoadedModel(std::shared_ptr<const ModelSource> source, const ModelOptions& options,
              Tiling tiling = Tiling::kOn, const LoadedModel* shares_with = nullptr);

  const std::string& name() const { return name_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::string& device() const { return device_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  const std::shared_ptr<Scheduler>& scheduler() const { return scheduler_; }
  ThreadPool& pool() const { return scheduler_->pool(); }
  int64_t compilations() const;  // questions do not count

  // The tensors in the model's order. Throws if one is unknown, repeated or missing.
  std::vector<TensorView> arrange(std::span<const NamedTensor> inputs) const;

  // For inputs that arrange() accepts, and the seed that they will run with. Inputs that lack their
  // elements can answer no question.
  std::shared_ptr<const Program> program_for(std::span<const NamedTensor> inputs, uint64_t seed = 0,
                                             bool has_elements = true) const;

  // The same model on the CPU, after a warning, if `failure` is the device's and falling back is
  // allowed. Otherwise null.
  const LoadedModel* fallback_after(const Error& failure) const;

  bool leaves_device_idle() const;  // it has a GPU, and no node is worth running there

 private:
  struct Specialization {
    std::string key;  // the form of the inputs, and the answers before it
    std::shared_ptr<const Program> program;
    bool is_question = false;
  };

  const OpSet& ops() const;
  Specialization find_or_add(const std::string& key, std::span<const NamedTensor> inputs,
                             std::span<const Tensor> answers) const;
  void add_specialization(const CompiledModel& compiled, std::string key) const;
  std::shared_ptr<const PackedWeights> latest_weights() const;
  Tensor answer(const Specialization& question, std::span<const NamedTensor> inputs,
                uint64_t seed) const;

  std::shared_ptr<const ModelSource> source_;
  std::string name_;
  std::shared_ptr<const OpSet> ops_;  // the programs point into it
  std::unique_ptr<Backend> backend_;
  ModelOptions options_;
  mutable std::unique_ptr<const LoadedModel> fallback_;
  std::string device_;
  std::vector<DeclaredPort> declared_inputs_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<std::string> warnings_;
  std::shared_ptr<Scheduler> scheduler_;
  ProgramCache compiler_;
  // That of the load. A Program that is compiled in one session's run serves them all.
  std::shared_ptr<Allocator> allocator_ = AllocatorScope::current();
  mutable std::mutex mutex_;
  mutable std::list<Specialization> specializations_;  // the most recently used first
  mutable int64_t compilations_ = 0;
};

}  // namespace linnet
