#include "backends/nnapi/layer.h"

#include <utility>

#include "runtime/scheduler.h"

namespace linnet::nnapi {
namespace {

bool is_viewed(const Node& node, size_t input) {
  return node.region && node.region->core_inputs[input];
}

}  // namespace

Target::Target(std::shared_ptr<const System> nnapi, bool relaxes)
    : system(std::move(nnapi)),
      is_relaxed(relaxes),
      product(std::make_shared<const Operation>(system, Form{.is_relaxed = relaxes})) {}

const OpDef* core_of(const Node& node) { return node.region ? node.region->core : node.op; }

size_t core_input_count(const Node& node) {
  return node.region ? node.region->core_inputs.size() : node.inputs.size();
}

bool is_convolution(const Node& node) {
  const std::string_view name = core_of(node)->name;
  return name == "Conv" || name == "ConvTranspose";
}

bool has_constant_weights(const Node& node) {
  const std::string_view name = core_of(node)->name;
  if (!is_convolution(node) && name != "MatMul" && name != "linnet.Linear") return false;
  for (size_t input = 1; input < core_input_count(node); ++input) {
    if (!node.has_input(input)) continue;
    const std::optional<Constant>& constant = node.inputs[input]->constant;
    if (!constant || constant->shape().elements() == 0 || is_viewed(node, input)) return false;
  }
  if (name != "MatMul") return true;
  const Shape& weights = node.inputs[1]->constant->shape();
  return weights.rank() >= 2 && weights.elements(0, weights.rank() - 2) == 1;
}

CoreInput::CoreInput(const Node& node, size_t index) : index_(index) {
  if (!node.has_input(index)) return;
  shape_ = node.inputs[index]->shape;
  if (!nnapi::is_viewed(node, index)) return;
  view_ = node.region->core_inputs[index]->map;
  shape_ = node.region->core_inputs[index]->shape;
}

Strided CoreInput::in(const KernelCall& call) const {
  if (index_ >= call.inputs.size() || call.inputs[index_] == nullptr) return {};
  const TensorView& tensor = *call.inputs[index_];
  Strided result = {tensor.as<float>(), tensor.shape, tensor.shape.strides()};
  if (view_) {
    const AxisMap::Layout layout = view_->evaluate(tensor.shape, call.symbols);
    result.shape = {};
    for (const Dim& size : shape_) result.shape.push_back(size.evaluate(call.symbols));
    result.strides = layout.strides;
    if (result.shape.elements() > 0) result.data += layout.offset;
  }
  for (size_t axis = 0; axis < result.shape.rank(); ++axis) {
    if (result.shape[axis] == 1) result.strides[axis] = 0;
  }
  return result;
}

TensorView take_operand(const KernelCall& call, const Shape& shape) {
  check_size(shape);
  return {DType::kF32, shape, call.scratch.take<float>(shape.elements()).data()};
}

void checkpoint(const KernelCall& call) {
  if (call.job != nullptr) call.job->checkpoint();
}

}  // namespace linnet::nnapi
