#include "ir/builder.h"

#include <utility>

#include "base/convert.h"
#include "base/error.h"
#include "ir/custom_op.h"
#include "ir/evaluate.h"
#include "ir/shape_rule.h"

namespace linnet {

Value* Builder::add(std::string_view op, Values inputs, Attributes attributes) {
  return add(ops().get(op), std::move(inputs), std::move(attributes), 1)[0];
}

Values Builder::add(const OpDef& op, Values inputs, Attributes attributes, size_t output_count) {
  if (op.infer == nullptr) {
    fail(ErrorCode::kInvalidArgument, "{} has no canonical form: add it as a source node", op.name);
  }
  std::list<Node> fresh;
  Node& node = fresh.emplace_back();
  node.op = &op;
  node.name = name_;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  Values outputs;
  for (size_t i = 0; i < output_count; ++i) {
    outputs.push_back(node.outputs.emplace_back(std::make_unique<Value>()).get());
    outputs.back()->producer = &node;
  }

  ShapeRule rule(node, graph_.symbols());
  op.infer(rule);
  propagate_contents(node, symbols());
  if (auto results = fold(node, symbols())) {
    for (size_t i = 0; i < output_count; ++i) outputs[i] = constant(std::move((*results)[i]));
  } else {
    place(fresh);
  }
  return outputs;
}

Values Builder::add_source(const OpDef& op, const SourceNode& source) {
  if (is_custom(op)) return add_custom_node(*this, op, source);
  if (op.expand != nullptr) return op.expand(*this, source);
  return add(op, source.inputs, source.attributes, source.output_count);
}

Value* Builder::constant(Constant constant) {
  return new_constants_.emplace_back(graph_.add_constant(std::move(constant)));
}

Values Builder::take_new_constants() { return std::exchange(new_constants_, {}); }

Tensor Builder::decide(Value* value, std::string_view what) {
  return value->constant ? value->constant->load() : ask(value, what);
}

int64_t Builder::decide(const Dim& size, std::string_view what) {
  if (const std::optional<int64_t> known = size.constant()) return *known;
  Value* value =
      add("Sizes", {}, {{"values", Dims{size}}, {"shape", Dims()}, {"to", onnx_code(DType::kI64)}});
  return *decide(value, what).as<int64_t>();
}

Tensor Builder::ask(Value* /*value*/, std::string_view what) {
  fail(ErrorCode::kNotImplemented, "{} must not change from run to run", what);
}

Value* Builder::capture(const Builder& /*owner*/, Value* value) { return value; }

Value* Builder::scalar(DType dtype, double value) {
  Tensor tensor(dtype, {});
  convert(DType::kF64, &value, 1, dtype, tensor.data, 1);
  return constant(std::move(tensor));
}

void Builder::require_equal(const Dim& a, const Dim& b, std::string_view message) {
  require(Requirement::Kind::kEqual, a, b, message);
}

void Builder::require_at_least(const Dim& a, const Dim& b, std::string_view message) {
  require(Requirement::Kind::kAtLeast, a, b, message);
}

void Builder::require(Requirement::Kind kind, const Dim& a, const Dim& b,
                      std::string_view message) {
  if (a == b) return;
  graph_.symbols().require({kind, a, b, std::string(message)}, fmt::format("node '{}'", name_));
}

void Builder::place(std::list<Node>& nodes) { graph_.insert(graph_.nodes_.end(), nodes); }

}  // namespace linnet
