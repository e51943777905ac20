#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "ir/sequence.h"
#include "runtime/trace.h"

namespace linnet {

class DeviceTensor;
class Graph;
class Job;
class LoadedModel;
class Model;
class ModelSource;
class OpSet;
class OutputStream;
class Scheduler;

struct ModelOptions {
  std::string device = "cpu";  // see engine/devices.h
  // An absent or failing device gives a warning and the CPU, not an error. Without it, every
  // convolution, matrix product and attention runs on the device, whatever that costs.
  bool allow_fallback = true;
  DType precision = DType::kF32;  // of a GPU's products: float32, float16 or bfloat16
  int threads = 0;                // 0: as many as affinity and the cgroup quota allow
  // In place of `threads`. Models with neither share one, and so take turns by urgency.
  std::shared_ptr<Scheduler> scheduler;
  bool plain_sums = false;           // see Sums in engine/compile.h
  std::shared_ptr<const OpSet> ops;  // null for the standard operators
  // Whether the compiled model may come from, and go to, the cache: see engine/program_cache.h.
  bool uses_cache = true;
  // If not 0, weights are read from a file as steps need them, and at most so many stay in memory.
  int64_t max_weight_bytes = 0;
  // A model with mostly the same weights. Those that are equal are held once, by that one.
  std::shared_ptr<const Model> shares_with;
  // Sees each graph once the passes are done with it. One from the cache has no rewrites, and its
  // large constants have no elements.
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

// An input or output that the caller keeps on a device.
struct ResidentTensor {
  std::string name;
  DeviceTensor* tensor = nullptr;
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
  // If it is on the CPU, makes `options` ask for that, so that its companions do not warn again.
  void pass_on_fallback(ModelOptions& options) const;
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

  // The same, with further inputs on a device. The outputs that `resident_outputs` names are stored
  // there, and their views hold no elements.
  std::span<const TensorView> run(std::span<const NamedTensor> inputs,
                                  std::span<const ResidentTensor> resident_inputs,
                                  std::span<const ResidentTensor> resident_outputs);

  // The first output alone, a piece at a time. This computes what needs the whole time axis, after
  // which `inputs` are not needed. It ends this runner's previous stream.
  OutputStream stream(std::span<const NamedTensor> inputs);

  // Runs and pieces wait for this job's turn. Any thread may set its urgency, or cancel it, which
  // makes them throw Cancelled. See runtime/scheduler.h.
  Job& job();

  // How often this runner has obtained tensor memory. A warm run adds nothing.
  int64_t allocations() const;

 private:
  friend class OutputStream;
  struct State;
  std::shared_ptr<State> state_;
};

// A model's first output along its time axis: the last one whose size varies, or else its longest.
// Joined, the pieces are the whole output. It counts as a use of its Runner, which it may outlive.
class OutputStream {
 public:
  const Shape& shape() const { return shape_; }  // of the whole output
  size_t axis() const { return axis_; }
  int64_t length() const { return length_; }
  int64_t position() const { return position_; }
  bool done() const { return position_ == length_; }

  // False if the last step, or else every convolution and product, had to run before the first
  // piece.
  bool is_incremental() const { return is_incremental_; }

  // The next `positions`, or what is left. Valid until the next call. A failure ends the stream.
  TensorView next(int64_t positions);

  // Another of the model's outputs, whole, if what ran before the first piece all but gives it.
  // Valid until the runner's next run or stream, and while the inputs are.
  std::optional<TensorView> further_output(size_t index) const;

 private:
  friend class Runner;
  explicit OutputStream(std::shared_ptr<Runner::State> state);

  std::shared_ptr<Runner::State> state_;
  uint64_t number_;
  Shape shape_;
  size_t axis_;
  int64_t length_;
  int64_t position_ = 0;
  bool is_incremental_;
};

}  // namespace linnet
