#include "ops/harness.h"

#include "base/convert.h"
#include "ir/call.h"

namespace linnet {
namespace {

template <typename T>
std::vector<T> elements_of(const TensorView& tensor) {
  std::vector<T> values(tensor.elements());
  convert(tensor.dtype, tensor.data, 1, dtype_of<T>(), values.data(), tensor.elements());
  return values;
}

}  // namespace

Tensor make_tensor(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(dtype, shape);
  if (tensor.elements() != std::ssize(values)) {
    fail(ErrorCode::kInvalidArgument, "the values do not fill {}", shape.to_string());
  }
  convert(DType::kF64, values.data(), 1, dtype, tensor.data, tensor.elements());
  return tensor;
}

std::vector<double> doubles_of(const TensorView& tensor) { return elements_of<double>(tensor); }
Integers integers_of(const TensorView& tensor) { return elements_of<int64_t>(tensor); }

Tensor run_node(const Node& node, const std::vector<Tensor>& inputs, Integers& symbols,
                uint64_t seed) {
  std::vector<const TensorView*> views;
  for (const Tensor& input : inputs) views.push_back(&input);
  Arena scratch;
  if (!node.measured.empty()) {
    Integers sizes(node.measured.size());
    node.op->measure({node.attributes, views, {}, symbols, scratch}, sizes);
    for (size_t i = 0; i < sizes.size(); ++i) symbols[node.measured[i]] = sizes[i];
  }
  std::vector<Tensor> results;
  for (const auto& output : node.outputs) {
    Shape shape;
    for (const Dim& size : output->shape) shape.push_back(size.evaluate(symbols));
    results.emplace_back(output->dtype, shape);
  }
  std::vector<const TensorView*> outputs;
  for (const Tensor& result : results) outputs.push_back(&result);
  if (results[0].elements() > 0) {
    node.op->run({node.attributes, views, outputs, symbols, scratch, seed});
  }
  return results[0];
}

Value* Harness::input(Dims shape, DType dtype) {
  return graph_.add_input(fmt::format("x{}", graph_.inputs().size()), dtype, std::move(shape));
}

Value* Harness::input(const Tensor& tensor) {
  Value* value = input(Dims(tensor.shape.begin(), tensor.shape.end()), tensor.dtype);
  tensors_[value] = tensor;
  return value;
}

Value* Harness::integers(const Shape& shape, const Integers& values) {
  return builder_.constant(Tensor::integers(shape, values));
}

Value* Harness::add(std::string_view op, Values inputs, Attributes attributes) {
  return add(op, SourceNode{.inputs = std::move(inputs), .attributes = std::move(attributes)})[0];
}

Values Harness::add(std::string_view op, const SourceNode& source) {
  return builder_.add_source(standard_ops().get(op), source);
}

Tensor Harness::run(const Value* value, uint64_t seed) {
  const auto tensor_of = [&](const Value* any) {
    return any->constant ? any->constant->load() : tensors_.at(any);
  };
  Integers symbols(graph_.symbols().size());
  for (const Node* node : graph_.nodes()) {
    std::vector<Tensor> inputs;
    for (const Value* input : node->inputs) inputs.push_back(tensor_of(input));
    tensors_[node->output()] = run_node(*node, inputs, symbols, seed);
    if (node->output() == value) break;
  }
  return tensor_of(value);
}

Integers Harness::check_requirements(Integers symbols) const {
  symbols.resize(graph_.symbols().size());
  for (SymbolId id = 0; id < std::ssize(symbols); ++id) {
    if (const Dim* size = graph_.symbols().definition(id)) symbols[id] = size->evaluate(symbols);
  }
  for (const Requirement& requirement : graph_.symbols().requirements()) requirement.check(symbols);
  return symbols;
}

}  // namespace linnet
