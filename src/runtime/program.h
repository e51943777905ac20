#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/sequence.h"
#include "runtime/backend.h"
#include "runtime/stream_plan.h"

namespace linnet {

class PackedWeights;
class WeightRecorder;

// A compiled graph: kernels, packed weights, stages and the memory plan. It is immutable, holds for
// every input size, and is shared by the Sessions that run it.
struct Program {
  static constexpr int kNone = -1;

  struct TensorPlan {
    std::string name;
    std::vector<int64_t> name_permutation;  // as Value's
    DType dtype = DType::kF32;
    Dims shape;
    std::optional<Tensor> constant;
    int slot = kNone;                        // none for inputs, constants and reshapes
    Container container = Container::kNone;  // containers' slots are numbered apart
    bool is_on_device = false;
    bool is_read_on_host = false;  // by a step other than an upload
  };

  // A branch of an If, or the body of a Loop. ir/control.h tells their inputs and outputs.
  struct Body {
    std::shared_ptr<const Program> program;
    std::optional<Error> failure;  // in place of a program
    size_t first_input = 0;
    Dims sizes;  // of the program's parameters
  };

  // A step that copies each of its inputs to the output in the same position.
  enum class Transfer : uint8_t { kNone, kToDevice, kToHost };

  struct Step {
    std::string node;
    std::string label;
    std::string op;
    std::unique_ptr<const Kernel> kernel;
    std::vector<int> inputs;  // indexes into `tensors`, or kNone
    std::vector<int> outputs;
    std::vector<SymbolId> measured;
    std::vector<Body> bodies;             // in place of a kernel
    Range blocks;                         // for a Residency::Use
    Transfer transfer = Transfer::kNone;  // in place of a kernel
    bool is_on_device = false;

    // The output is then the input's memory.
    bool is_reshape() const {
      return kernel == nullptr && bodies.empty() && transfer == Transfer::kNone;
    }
  };

  // Steps whose sizes are all known together. Each stage but the first begins with the step that
  // measures new symbols.
  struct Stage {
    size_t first_step = 0;
    size_t end_step = 0;
    std::vector<std::pair<SymbolId, Dim>> abbreviations;  // each in terms of earlier symbols
    std::vector<Requirement> requirements;
  };

  std::string backend;
  std::string host_backend;                        // of the steps that are not on the device
  std::shared_ptr<const Accelerator> accelerator;  // null if no step is
  std::shared_ptr<const PackedWeights> weights;    // bodies share their program's
  std::vector<std::string> symbol_names;
  std::vector<TensorPlan> tensors;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<int> device_outputs;  // for each output, its copy on the device, or kNone
  std::vector<Step> steps;
  std::vector<Stage> stages;
  std::vector<SymbolId> parameters;  // of a body: symbols that are given, as its inputs are
  int slot_count = 0;
  int container_count = 0;
  StreamPlan stream;  // empty for a body
};

// The graph's operators must outlive the program; the backend need not. The graph is used up, so
// that weights which a pass has computed are freed as they are packed.
std::shared_ptr<const Program> compile_program(Graph graph, const Backend& backend);
std::shared_ptr<const Program> compile_program(Graph& graph, const Backend& backend,
                                               WeightRecorder& weights);

}  // namespace linnet
