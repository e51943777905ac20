#include "formats/onnx/translator.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/onnx/signature.h"
#include "formats/onnx/sparse.h"
#include "ir/subgraph.h"

namespace linnet::onnx {
namespace {

// What a subgraph counts for by itself. A loop's body may be built several times, so the attempts
// at deeply nested ones grow exponentially, and should reach the limit soon.
constexpr int64_t kNodesPerSubgraph = 32;

bool contains(const Values& values, const Value* value) {
  return std::ranges::find(values, value) != values.end();
}

// Frees the elements of a large constant that folding has used up, so that a chain of folded nodes
// holds only its ends. No later node may read it.
void release_if_unused(Value& value) {
  constexpr double kSmallestReleased = 1 << 16;
  if (!value.constant || !value.users.empty() || value.typical_bytes() < kSmallestReleased) return;
  value.constant->release_pages();
  value.constant.reset();
}

// Restores what a nested graph changes, also when an operator goes on after its failure.
class Nesting {
 public:
  Nesting(int& depth, Builder& builder)
      : depth_(++depth), builder_(builder), name_(builder.name()) {}
  ~Nesting() {
    --depth_;
    builder_.set_name(std::move(name_));
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
  Builder& builder_;
  std::string name_;
};

}  // namespace

void refuse_unknown_operators(const Library& library, const OpSet& ops) {
  std::string unknown;
  int count = 0;
  for (const auto& [type, uses] : library.operator_counts()) {
    if (find_operator(ops, type) == nullptr) unknown += (count++ > 0 ? ", " : "") + type;
  }
  fail(ErrorCode::kNotImplemented, "it uses {} that Linnet does not support: {}",
       count == 1 ? "an operator" : "operators", unknown);
}

// A graph attribute, with the translator whose names it sees.
class Translator::Closure : public Subgraph {
 public:
  Closure(Translator& user, const BoundAttribute& attribute)
      : user_(user),
        origin_(attribute.origin),
        source_(user.translation_.library.subgraph(attribute.proto.bytes)),
        wiring_(user.translation_.library.wiring_of(attribute.proto.bytes)) {}

  size_t input_count() const override { return source_.inputs.size(); }
  size_t output_count() const override { return source_.outputs.size(); }

  std::optional<size_t> declared_rank(size_t input) const override {
    if (input >= input_count() || !source_.inputs[input].shape.has_rank) return std::nullopt;
    return source_.inputs[input].shape.sizes.size();
  }

  Values add_to(Builder& builder, const Values& inputs) const override {
    check_subgraph_inputs(*this, inputs);
    user_.translation_.nodes += kNodesPerSubgraph;
    Translator nested(user_.translation_, builder, source_, wiring_, origin_,
                      (origin_ != nullptr ? *origin_ : user_).frame_);
    Values outputs = translate_nested(nested, inputs);
    if (contains(outputs, nullptr)) fail(ErrorCode::kModel, "an output of its graph is left out");
    return outputs;
  }

 private:
  Translator& user_;
  Translator* origin_;  // null for a function's default
  const GraphProto& source_;
  const Wiring& wiring_;
};

Translator::Translator(Translation& translation, Builder& builder)
    : Translator(translation, builder, translation.file.graph,
                 translation.library.wiring_of(translation.file.graph), nullptr,
                 {.prefix = translation.prefix}) {}

Translator::Translator(Translation& translation, Builder& builder, const GraphProto& source,
                       const Wiring& wiring, Translator* outer, Frame frame)
    : translation_(translation),
      builder_(builder),
      source_(source),
      wiring_(wiring),
      outer_(outer),
      frame_(std::move(frame)),
      slots_(wiring.producers.size()) {
  for (const Wiring::Node& node : wiring.nodes) {
    for (const size_t slot : node.reads) {
      if (slot != Wiring::kNone) ++slots_[slot].readers_left;
    }
  }
  for (const size_t slot : wiring.outputs) ++slots_[slot].readers_left;
}

void Translator::bind(std::string_view name, Value* value) {
  slots_[wiring_.find(name)].value = value;
}

Values Translator::translate() {
  for (const size_t index : wiring_.order) {
    const NodeProto& node = source_.nodes[index];
    check_nesting(translation_.depth, node);
    check_node_count(++translation_.nodes, node);
    try {
      add_node(index);
    } catch (const Error& error) {
      throw error.within(node.label());
    }
  }
  Values outputs;
  for (const size_t slot : wiring_.outputs) outputs.push_back(value_at(slot));
  return outputs;
}

Values Translator::translate_nested(Translator& nested, const Values& inputs) {
  const Nesting nesting(nested.translation_.depth, nested.builder_);
  for (size_t slot = 0; slot < inputs.size(); ++slot) nested.slots_[slot].value = inputs[slot];
  return nested.translate();
}

void Translator::add_node(size_t index) {
  const NodeProto& node = source_.nodes[index];
  const Wiring::Node& wires = wiring_.nodes[index];
  builder_.set_name(frame_.prefix + std::string(node.name));
  Values inputs;
  for (const size_t slot : std::span(wires.reads).first(node.inputs.size())) {
    inputs.push_back(slot == Wiring::kNone ? nullptr : value_at(slot));
  }
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();

  const FunctionProto* function = translation_.library.function_called_by(node);
  const Values results =
      function != nullptr ? call(node, *function, inputs) : add_operator(index, inputs);
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    if (node.outputs[position].empty()) continue;
    Value* result = result_at(results, position);
    // Names in other graphs repeat with each call and iteration, so they would mislead.
    if (is_main() && result->name.empty()) {
      result->name = frame_.prefix + std::string(node.outputs[position]);
    }
    slots_[wires.first_output + position].value = result;
  }
  release_unread(wires, results);
}

Values Translator::add_operator(size_t index, const Values& inputs) {
  const NodeProto& node = source_.nodes[index];
  const OpDef* op = find_operator(builder_.ops(), node.qualified_type());
  if (op == nullptr) refuse_unknown_operators(translation_.library, builder_.ops());
  check_operands(inputs, node.outputs.size(), *op);

  // Nodes outside the main graph are numbered after those in it.
  const int64_t number = translation_.first_index +
                         (is_main() ? static_cast<int64_t>(index) : kMaxNodes + translation_.nodes);
  SourceNode source{
      .output_count = node.outputs.size(), .opset = opset_of(node.domain), .index = number};
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    if (node.outputs[position].empty()) source.unnamed_outputs.push_back(position);
  }
  const bool has_graphs = set_attributes(node, *op, source.attributes);
  set_inputs(builder_, *op, inputs, source);

  builder_.take_new_constants();
  Values results = builder_.add_source(*op, source);
  if (!has_graphs) own_new_constants(index, results);
  return results;
}

bool Translator::set_attributes(const NodeProto& node, const OpDef& op, Attributes& attributes) {
  bool has_graphs = false;
  for (const BoundAttribute& attribute : attributes_of(node)) {
    const std::string_view name = attribute.proto.name;
    check_attribute(name, op, attributes);
    try {
      const bool is_graph = attribute.proto.type == AttributeProto::Type::kGraph;
      has_graphs |= is_graph;
      attributes.set(name, is_graph ? std::make_shared<Closure>(*this, attribute)
                                    : read_attribute(attribute.proto, translation_.tensors));
    } catch (const Error& error) {
      throw error.within(fmt::format("attribute '{}'", name));
    }
  }
  return has_graphs;
}

Values Translator::call(const NodeProto& node, const FunctionProto& function,
                        const Values& inputs) {
  const GraphProto& graph = function.graph;
  if (inputs.size() > graph.inputs.size() || node.outputs.size() > graph.outputs.size()) {
    fail(ErrorCode::kModel, "it has {} inputs and {} outputs, but its function has {} and {}",
         inputs.size(), node.outputs.size(), graph.inputs.size(), graph.outputs.size());
  }
  Frame frame = {function.opsets, {}, builder_.name() + "/"};
  for (const std::string_view message : function.defaults) {
    const AttributeProto attribute = AttributeProto::parse(message);
    frame.attributes[attribute.name] = {attribute};
  }
  for (const BoundAttribute& attribute : attributes_of(node)) {
    frame.attributes[attribute.proto.name] = attribute;
  }
  Translator nested(translation_, builder_, graph, translation_.library.wiring_of(graph), nullptr,
                    std::move(frame));
  return translate_nested(nested, inputs);
}

// A reference to an attribute that the function's caller does not give is left out.
std::vector<Translator::BoundAttribute> Translator::attributes_of(const NodeProto& node) {
  std::vector<BoundAttribute> attributes;
  for (const std::string_view message : node.attributes) {
    AttributeProto stated = AttributeProto::parse(message);
    if (stated.reference.empty()) {
      attributes.push_back({std::move(stated), this});
    } else if (frame_.attributes.contains(stated.reference)) {
      attributes.emplace_back(frame_.attributes.at(stated.reference)).proto.name = stated.name;
    }
  }
  return attributes;
}

// The oldest files state none, and some writers leave out the domains beside the default one.
int64_t Translator::opset_of(std::string_view domain) const {
  for (const auto opsets : {frame_.opsets, std::span(translation_.file.model.opsets)}) {
    const auto found = std::ranges::find(opsets, domain, &OpsetProto::domain);
    if (found != opsets.end()) return found->version;
  }
  if (!domain.empty() || translation_.file.model.opsets.empty()) return 1;
  fail(ErrorCode::kModel,
       "the model states no version of ONNX's own operator set; export it again");
}

// Initializers are read on first use, so that an unused one can be of any type. An input that a
// function's caller leaves out is null.
Value* Translator::value_at(size_t slot) {
  Slot& entry = slots_[slot];
  if (entry.value != nullptr || slot < source_.inputs.size()) return entry.value;
  if (slot >= wiring_.first_capture()) {
    return entry.value = captured(wiring_.captures[slot - wiring_.first_capture()]);
  }
  const TensorProto& initializer = source_.initializers[slot - source_.inputs.size()];
  try {
    entry.value = builder_.constant(read_dense(translation_.tensors, initializer));
  } catch (const Error& error) {
    throw error.within(fmt::format("initializer '{}'", initializer.name));
  }
  entry.value->name = translation_.prefix + std::string(initializer.name);
  entry.is_owned = true;
  return entry.value;
}

Value* Translator::captured(std::string_view name) {
  const size_t slot = outer_ != nullptr ? outer_->wiring_.find(name) : Wiring::kNone;
  if (slot == Wiring::kNone) fail(ErrorCode::kModel, "nothing defines '{}'", name);
  Value* value = outer_->value_at(slot);
  return value != nullptr ? builder_.capture(outer_->builder_, value) : nullptr;
}

void Translator::own_new_constants(size_t index, const Values& results) {
  for (Value* constant : builder_.take_new_constants()) {
    if (!contains(results, constant)) {
      release_if_unused(*constant);
    } else if (results.size() == 1) {
      slots_[wiring_.nodes[index].first_output].is_owned = true;
    }
  }
}

void Translator::release_unread(const Wiring::Node& wires, const Values& results) {
  for (const size_t read : wires.reads) {
    if (read == Wiring::kNone) continue;
    Slot& slot = slots_[read];
    slot.is_owned = slot.is_owned && !contains(results, slot.value);
    if (--slot.readers_left == 0 && slot.is_owned) release_if_unused(*slot.value);
  }
}

}  // namespace linnet::onnx
