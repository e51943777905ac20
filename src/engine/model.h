#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "ir/sequence.h"
#include "runtime/trace.h"

namespace linnet {

class Graph;
class LoadedModel;
class ModelSource;
class OpSet;

struct ModelOptions {
  std::string device = "cpu";        // see engine/devices.h
  bool allow_fallback = true;        // an absent device gives a warning and the CPU, not an error
  int threads = 0;                   // 0: as many as affinity and the cgroup quota allow
  std::shared_ptr<const OpSet> ops;  // null for the standard operators
  // Sees each graph once the passes are done with it.
  std::function<void(const Graph&)> on_optimized;
};

// An input or output as the model declares it.
struct Port {
  std::string name;
  DType dtype = DType::kF32;
  std::string shape;  // "[batch, 80]", or "[...]" if the rank is open
  // If this is one, the type and the shape are its tensors', and it travels as ir/sequence.h says.
  Container container = Container::kNone;
};

// A loaded and compiled model. Threads may share one, each with a Runner of its own.
class Model {
 public:
  // An ONNX file, which errors name.
  static std::shared_ptr<const Model> load(const std::filesystem::path& path,
                                           const ModelOptions& options = {});
  // See formats/model_source.h. The model keeps the source, which it may import again.
  static std::shared_ptr<const Model> load(std::shared_ptr<const ModelSource> source,
                                           const ModelOptions& options = {});
  ~Model();

  const std::string& name() const;  // the source's

  // A run may leave out an optional input, and may add one in place of an initializer that the
  // file also lists as an input.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::string& device() const;  // the one in use, after any fallback
  int threads() const;
  int64_t compilations() const;

 private:
  friend class Runner;
  explicit Model(std::unique_ptr<const LoadedModel> loaded);

  std::unique_ptr<const LoadedModel> loaded_;
};

// Runs a model, keeping its working memory between runs. For one thread at a time.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Model> model);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // Random operators are a function of this seed (0 at first): equal seeds give equal runs.
  void set_seed(uint64_t seed);

  // Later runs add their steps to `trace`, which must outlive them. Null stops that.
  void set_trace(Trace* trace);

  // The outputs, in the model's order, valid until the next run and while `inputs` are.
  std::span<const TensorView> run(std::span<const NamedTensor> inputs);

  // How often this runner has obtained tensor memory. A warm run adds nothing.
  int64_t allocations() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace linnet
