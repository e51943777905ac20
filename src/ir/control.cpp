#include "ir/control.h"

#include <algorithm>

#include "base/shape.h"

namespace linnet {
namespace {

constexpr std::string_view kControl = "control";

// Enough for the comparisons and casts that make a condition of a size.
constexpr int kMaxMovedDepth = 8;

}  // namespace

Control* control_of(const Node& node) {
  return node.attributes.has(kControl) ? &node.attributes.object<Control>(kControl) : nullptr;
}

void infer_control(ShapeRule& rule) {
  const std::vector<Outline>& results = control_of(rule.node())->results;
  for (size_t index = 0; index < results.size(); ++index) set_output(rule, index, results[index]);
}

void ControlParts::add_failure(const Error& error) {
  control_->bodies.push_back({.failure = error});
}

Values ControlParts::add_node(Builder& builder, std::string_view op, std::vector<Outline> results) {
  const size_t count = results.size();
  control_->results = std::move(results);
  return builder.add(builder.ops().get(op), inputs_,
                     {{std::string(kControl), control_}, {"sizes", sizes_}}, count);
}

BodyBuilder::BodyBuilder(Builder& outer)
    : BodyBuilder(outer, std::make_unique<Graph>(outer.ops())) {}

BodyBuilder::BodyBuilder(Builder& outer, std::unique_ptr<Graph> graph)
    : Builder(*graph), outer_(outer), body_{std::move(graph)} {
  set_name(outer.name());
}

Dim BodyBuilder::add_counter(int64_t first) {
  Dim counter = graph().symbols().add("iteration", {first, kMaxElements});
  body_.parameters.push_back(*counter.as_symbol());
  sizes_.emplace_back(first);
  return counter;
}

Value* BodyBuilder::add_carried(const Outline& outline) {
  return add_input(fmt::format("carried{}", graph().inputs().size()), outline);
}

Value* BodyBuilder::add_input(const std::string& input_name, const Outline& outline) {
  const Outline inner = outline.with_sizes([this](const Dim& size) { return inner_size(size); });
  Value* input = graph().add_input(input_name, inner.dtype, {});
  if (inner.container != Container::kNone) {
    input->container = std::make_shared<const Outline>(inner);
    return input;
  }
  for (const std::optional<Dim>& size : inner.sizes) {
    input->shape.push_back(
        size ? *size : graph().symbols().add_size(fmt::format("{}.{}", input_name, input->rank())));
  }
  return input;
}

Value* BodyBuilder::capture(const Builder& owner, Value* value) {
  if (&owner == this) return value;
  Value* outer = outer_.capture(owner, value);
  Value*& inner = inner_values_[outer];
  if (inner != nullptr) return inner;
  if (outer->constant) {
    inner = constant(*outer->constant);
  } else if (outer->contents) {
    Dims values;
    for (const Dim& element : *outer->contents) values.push_back(inner_size(element));
    inner = add_sizes(*this, std::move(values), outer->shape, outer->dtype);
  } else {
    inner = add_input(outer->name, Outline::of(*outer));
    captured_.push_back(outer);
    outer_values_.emplace(inner, outer);
  }
  return inner;
}

Dim BodyBuilder::inner_size(const Dim& size) {
  return size.substitute([this](SymbolId id) {
    const auto [entry, is_new] = inner_symbols_.try_emplace(id);
    if (is_new) {
      const Symbols& outer = outer_.symbols();
      entry->second = graph().symbols().add(outer.name(id), outer.bounds(Dim::symbol(id)));
      body_.parameters.push_back(*entry->second.as_symbol());
      sizes_.push_back(Dim::symbol(id));
      outer_symbols_.emplace(body_.parameters.back(), sizes_.back());
    }
    return entry->second;
  });
}

std::optional<Dim> BodyBuilder::outer_size(const Dim& size) const {
  bool is_outer = true;
  size.for_each_symbol([&](SymbolId id) { is_outer &= outer_symbols_.contains(id); });
  if (!is_outer) return std::nullopt;
  return size.substitute([this](SymbolId id) { return outer_symbols_.at(id); });
}

Outline BodyBuilder::outer_outline(const Value& value) const {
  return Outline::of(value).with_sizes([this](const Dim& size) { return outer_size(size); });
}

void BodyBuilder::finish(const Values& outputs, ControlParts& parts) {
  for (Value* output : outputs) graph().add_output(output->name, output);
  graph().sweep();
  const size_t carried = graph().inputs().size() - captured_.size();
  body_.first_input = parts.inputs_.size() - carried;
  body_.first_size = parts.sizes_.size();
  parts.inputs_.insert(parts.inputs_.end(), captured_.begin(), captured_.end());
  parts.sizes_.insert(parts.sizes_.end(), sizes_.begin(), sizes_.end());
  parts.control_->bodies.push_back(std::move(body_));
}

Tensor BodyBuilder::ask(Value* value, std::string_view what) {
  Value* outer = computed_outside(value, 0);
  if (outer == nullptr) throw UndecidableInBody{std::string(what)};
  return outer_.decide(outer, what);
}

// The same value in the outer graph, if a little arithmetic on what is captured gives it.
Value* BodyBuilder::computed_outside(Value* value, int depth) {
  if (value->constant) return outer_.constant(*value->constant);
  if (outer_values_.contains(value)) return outer_values_.at(value);
  if (value->contents) {
    Dims values;
    for (const Dim& element : *value->contents) {
      const std::optional<Dim> outer = outer_size(element);
      if (!outer) return nullptr;
      values.push_back(*outer);
    }
    return add_sizes(outer_, std::move(values), value->shape, value->dtype);
  }
  const Node* node = value->producer;
  if (node == nullptr || depth == kMaxMovedDepth || !value->static_shape()) return nullptr;
  if (!node->has(Structure::kPointwise) && !node->has(Structure::kReshape)) return nullptr;
  Values inputs;
  for (Value* input : node->inputs) {
    inputs.push_back(input == nullptr ? nullptr : computed_outside(input, depth + 1));
    if (input != nullptr && inputs.back() == nullptr) return nullptr;
  }
  return outer_.add(node->op->name, std::move(inputs), node->attributes);
}

Value* add_sizes(Builder& builder, Dims values, Dims shape, DType dtype) {
  return builder.add(
      "Sizes", {},
      {{"values", std::move(values)}, {"shape", std::move(shape)}, {"to", onnx_code(dtype)}});
}

}  // namespace linnet
