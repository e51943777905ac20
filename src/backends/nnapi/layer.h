// The heavy part of a node, as NNAPI runs it. Making one throws, with ErrorCode::kNotImplemented or
// kHardware, why NNAPI cannot.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "backends/nnapi/operation.h"
#include "ir/region.h"
#include "runtime/backend.h"

namespace linnet::nnapi {

struct Target {
  Target(std::shared_ptr<const System> nnapi, bool relaxes);

  std::shared_ptr<const System> system;
  bool is_relaxed;
  // For products without constant weights. The layers of a model mostly need the same shapes.
  std::shared_ptr<const Operation> product;
};

// What a layer with constant weights does to its sums.
struct Epilogue {
  const Value* bias = nullptr;  // a constant with an element for each column
  FuseCode activation = FuseCode::kNone;
};

class Layer {
 public:
  virtual ~Layer() = default;

  // The inputs are in the node's order. It does not read the weights if they are constant.
  virtual void run(const KernelCall& call, Report& report) const = 0;
};

// Conv and ConvTranspose.
std::unique_ptr<const Layer> make_convolution(const Node& node, const Target& target,
                                              FuseCode activation);
// MatMul and Linear, with constant weights.
std::unique_ptr<const Layer> make_dense(const Node& node, const Target& target,
                                        const Epilogue& epilogue);
std::unique_ptr<const Layer> make_matmul(const Node& node, const Target& target);
std::unique_ptr<const Layer> make_attention(const Node& node, const Target& target);
std::unique_ptr<const Layer> make_cached_attention(const Node& node, const Target& target);

// The node's own operator, or its Region's core. Null for a Region without one.
const OpDef* core_of(const Node& node);
size_t core_input_count(const Node& node);
bool is_convolution(const Node& node);

// Whether it is a convolution or a dense layer, and all its core's inputs but the first are known.
bool has_constant_weights(const Node& node);

// A core's input in one run, after any view.
struct Strided {
  const float* data = nullptr;
  Shape shape;
  Shape strides;  // 0 along axes of size 1
};

// Finds one of a core's inputs in each run.
class CoreInput {
 public:
  CoreInput(const Node& node, size_t index);

  const Dims& shape() const { return shape_; }
  bool is_viewed() const { return view_.has_value(); }
  Strided in(const KernelCall& call) const;  // empty if it is left out

 private:
  size_t index_;
  std::optional<AxisMap> view_;
  Dims shape_;
};

// Uninitialised float32 in the call's scratch memory, if NNAPI could take as much.
TensorView take_operand(const KernelCall& call, const Shape& shape);

// Between pieces: lets more urgent work go first, and throws if the job is cancelled.
void checkpoint(const KernelCall& call);

}  // namespace linnet::nnapi
