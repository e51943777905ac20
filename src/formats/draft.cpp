#include "formats/draft.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/suggest.h"
#include "formats/onnx/answers.h"
#include "formats/onnx/library.h"
#include "formats/onnx/signature.h"
#include "ir/outline.h"
#include "ir/subgraph.h"

namespace linnet {
namespace {

struct Capture {
  ValueNumber value = 0;
  DeclaredPort description;  // without a rank if only a run can tell it
};

using Step = std::variant<DeclaredPort, Constant, Capture, DraftNode>;

}  // namespace

// As an attribute, it stands for a subgraph.
struct Draft::Recipe : AttributeObject {
  std::string name;
  uint64_t id = 0;
  std::vector<Step> steps;
  std::vector<DeclaredPort> inputs;
  std::vector<DeclaredPort> outputs;
  std::vector<ValueNumber> output_values;
  size_t value_count = 0;
  uint64_t outer_id = 0;       // of the draft that it captures from, if any
  std::string untyped_output;  // the name of one whose type is not known, if any
  int depth = 0;               // of the subgraphs within it
};

namespace {

using Recipe = Draft::Recipe;

const Recipe* recipe_in(const Attribute& attribute) {
  const auto* object = std::get_if<std::shared_ptr<AttributeObject>>(&attribute);
  return object != nullptr ? dynamic_cast<const Recipe*>(object->get()) : nullptr;
}

[[noreturn]] void refuse_capture() {
  fail(ErrorCode::kInvalidArgument,
       "a graph that captures values can only be an attribute in the one graph that they are from");
}

const OpDef& operator_called(const OpSet& ops, const std::string& name) {
  if (const OpDef* op = onnx::find_operator(ops, name)) return *op;
  std::vector<std::string> names;
  for (const OpDef& op : ops.all()) {
    if (!op.internal) names.emplace_back(op.name);
  }
  const std::string hint = did_you_mean(name, names);
  fail(ErrorCode::kNotImplemented, "there is no such operator{}{}", hint.empty() ? "" : "; ", hint);
}

// Takes the steps of one recipe in a builder. A value is null if only a run can tell its shape.
class Replay {
 public:
  Replay(const Recipe& recipe, Builder& builder, Replay* outer = nullptr)
      : recipe_(recipe), builder_(builder), outer_(outer) {}

  // All the steps. Gives the outputs.
  Values run(const Values& inputs) {
    auto next_input = inputs.begin();
    for (const Step& step : recipe_.steps) {
      if (std::holds_alternative<DeclaredPort>(step)) {
        add(*next_input++);
      } else if (const auto* constant = std::get_if<Constant>(&step)) {
        add(builder_.constant(*constant));
      } else if (const auto* capture = std::get_if<Capture>(&step)) {
        add(captured(*capture));
      } else {
        add_node(std::get<DraftNode>(step));
      }
    }
    Values outputs;
    for (const ValueNumber value : recipe_.output_values) outputs.push_back(values_[value]);
    return outputs;
  }

  void add(Value* value) { values_.push_back(value); }
  Value* value(ValueNumber number) const { return values_[number]; }

  // Throws onnx::Unanswered, and adds no value, if the node needs something that only a run tells.
  void add_node(const DraftNode& node) {
    try {
      builder_.set_name(node.name);
      const Values results = add_operator(node);
      for (size_t position = 0; position < node.output_count; ++position) {
        Value* result = onnx::result_at(results, position);
        if (outer_ == nullptr && result->name.empty()) {
          result->name = position == 0 ? node.name : fmt::format("{}:{}", node.name, position);
        }
        add(result);
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("{} '{}'", node.op, node.name));
    }
  }

 private:
  class Closure;

  Values add_operator(const DraftNode& node) {
    const OpDef& op = operator_called(builder_.ops(), node.op);
    SourceNode source = {.attributes = attributes_of(node, op),
                         .output_count = node.output_count,
                         .opset = node.opset,
                         .index = next_index()};
    Value unknown;
    Values inputs;
    for (const std::optional<ValueNumber>& input : node.inputs) {
      inputs.push_back(!input ? nullptr : values_[*input] != nullptr ? values_[*input] : &unknown);
    }
    while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
    onnx::check_operands(inputs, node.output_count, op);
    if (std::ranges::count(inputs, &unknown) > 0) throw onnx::Unanswered{};
    onnx::set_inputs(builder_, op, inputs, source);
    return builder_.add_source(op, source);
  }

  Attributes attributes_of(const DraftNode& node, const OpDef& op);

  // The main graph's nodes are numbered as in a file that lists them in this order.
  int64_t next_index() {
    if (outer_ == nullptr) return own_nodes_++;
    Replay* main = outer_;
    while (main->outer_ != nullptr) main = main->outer_;
    if (++main->nested_nodes_ > onnx::kMaxNodes) {
      fail(ErrorCode::kNotImplemented, "the graphs in it expand to more than {} nodes, the limit",
           onnx::kMaxNodes);
    }
    return onnx::kMaxNodes + main->nested_nodes_;
  }

  Value* captured(const Capture& capture) const {
    if (outer_ == nullptr) refuse_capture();
    Value* value = outer_->values_[capture.value];
    if (value == nullptr) throw onnx::Unanswered{};
    return builder_.capture(outer_->builder_, value);
  }

  const Recipe& recipe_;
  Builder& builder_;
  Replay* outer_;
  Values values_;
  int64_t own_nodes_ = 0;
  int64_t nested_nodes_ = 0;
};

class Replay::Closure : public Subgraph {
 public:
  Closure(const Recipe& recipe, Replay& outer) : recipe_(recipe), outer_(outer) {}

  size_t input_count() const override { return recipe_.inputs.size(); }
  size_t output_count() const override { return recipe_.outputs.size(); }

  std::optional<size_t> declared_rank(size_t input) const override {
    if (input >= input_count() || !recipe_.inputs[input].shape.has_rank) return std::nullopt;
    return recipe_.inputs[input].shape.sizes.size();
  }

  Values add_to(Builder& builder, const Values& inputs) const override {
    onnx::check_subgraph_inputs(*this, inputs);
    std::string name = builder.name();
    Values outputs = Replay(recipe_, builder, &outer_).run(inputs);
    builder.set_name(std::move(name));
    return outputs;
  }

 private:
  const Recipe& recipe_;
  Replay& outer_;
};

Attributes Replay::attributes_of(const DraftNode& node, const OpDef& op) {
  Attributes attributes;
  for (const auto& [name, value] : node.attributes) {
    onnx::check_attribute(name, op, attributes);
    const Recipe* body = recipe_in(value);
    attributes.set(name, body != nullptr ? std::make_shared<Closure>(*body, *this) : value);
  }
  return attributes;
}

class RecipeSource : public ModelSource {
 public:
  explicit RecipeSource(Recipe recipe) : recipe_(std::move(recipe)) {}

  std::string name() const override { return recipe_.name; }

  ImportedModel import(const ImportRequest& request) const override {
    try {
      if (recipe_.outputs.empty()) fail(ErrorCode::kModel, "it has no outputs");
      if (!recipe_.untyped_output.empty()) {
        fail(ErrorCode::kModel,
             "only a run can tell the type of its output '{}'; state it with a final Cast",
             recipe_.untyped_output);
      }
      ImportedModel model = {.inputs = recipe_.inputs, .outputs = recipe_.outputs};
      build_graph(model, request, [&](Builder& builder, const Values& inputs) {
        return Replay(recipe_, builder).run(inputs);
      });
      return model;
    } catch (const Error& error) {
      throw error.within(recipe_.name);
    }
  }

 private:
  Recipe recipe_;
};

// A model lists its outputs' types before any run.
std::optional<DType> stated_type(const Recipe& recipe, ValueNumber value) {
  ValueNumber end = 0;
  for (const Step& step : recipe.steps) {
    const auto* node = std::get_if<DraftNode>(&step);
    end += node != nullptr ? node->output_count : 1;
    if (end <= value) continue;
    if (node == nullptr || node->op != "Cast") break;
    const auto to = std::ranges::find(node->attributes, "to", &Attributes::Entry::first);
    const auto* code = to != node->attributes.end() ? std::get_if<int64_t>(&to->second) : nullptr;
    return code != nullptr ? dtype_from_onnx(*code) : std::nullopt;
  }
  return std::nullopt;
}

void check_port_name(const std::string& name, std::span<const DeclaredPort> earlier,
                     std::string_view kind) {
  if (name.empty()) fail(ErrorCode::kInvalidArgument, "an {} needs a name", kind);
  if (std::ranges::count(earlier, name, &DeclaredPort::name) > 0) {
    fail(ErrorCode::kInvalidArgument, "the graph has an {} '{}' already", kind, name);
  }
}

}  // namespace

// The graph so far. What a run or an outer graph will give is an input here, or else unknown.
struct Draft::Trial {
  Trial(const Recipe& recipe, const OpSet& ops)
      : graph(ops), builder(graph, {}), replay(recipe, builder) {}

  void take(const DeclaredPort& port) {
    const bool is_known = port.shape.has_rank || port.container != Container::kNone;
    replay.add(is_known ? inputs.add(graph, port) : nullptr);
  }
  void take(const Constant& constant) { replay.add(builder.constant(constant)); }
  void take(const Capture& capture) { take(capture.description); }
  void take(const DraftNode& node) {
    try {
      replay.add_node(node);
    } catch (const onnx::Unanswered&) {
      for (size_t position = 0; position < node.output_count; ++position) replay.add(nullptr);
    }
  }

  Graph graph;
  onnx::AnsweringBuilder builder;
  InputAdder inputs;
  Replay replay;
};

Draft::Draft(std::string name, std::shared_ptr<const OpSet> ops)
    : ops_(std::move(ops)), recipe_(std::make_unique<Recipe>()) {
  static std::atomic<uint64_t> drafts = 0;
  recipe_->name = std::move(name);
  recipe_->id = ++drafts;
}

Draft::~Draft() = default;

uint64_t Draft::id() const { return recipe_->id; }
size_t Draft::value_count() const { return recipe_->value_count; }

Draft::Trial& Draft::trial() {
  if (!trial_) {
    auto fresh = std::make_unique<Trial>(*recipe_, *ops_);
    for (const Step& step : recipe_->steps) {
      std::visit([&](const auto& taken) { fresh->take(taken); }, step);
    }
    trial_ = std::move(fresh);
  }
  return *trial_;
}

template <typename Taken>
ValueNumber Draft::add(Taken step, size_t value_count) {
  try {
    trial().take(step);
    recipe_->steps.emplace_back(std::move(step));
  } catch (...) {
    trial_.reset();
    throw;
  }
  return std::exchange(recipe_->value_count, recipe_->value_count + value_count);
}

ValueNumber Draft::add_input(DeclaredPort port) {
  check_port_name(port.name, recipe_->inputs, "input");
  check_sizes(port.shape);
  const ValueNumber value = add(port, 1);
  recipe_->inputs.push_back(std::move(port));
  return value;
}

ValueNumber Draft::add_constant(Constant constant) { return add(std::move(constant), 1); }

ValueNumber Draft::add_capture(Draft& outer, ValueNumber value) {
  if (recipe_->outer_id != 0 && recipe_->outer_id != outer.id()) refuse_capture();
  DeclaredPort description = outer.describe(value).value_or(DeclaredPort());
  // Sizes of the outer graph are not those of this one that happen to bear their names.
  for (DeclaredSize& size : description.shape.sizes) {
    if (!size.name.empty()) size.name.insert(0, "outer.");
  }
  const ValueNumber captured = add(Capture{value, std::move(description)}, 1);
  recipe_->outer_id = outer.id();
  return captured;
}

ValueNumber Draft::add_node(DraftNode node) {
  if (node.name.empty()) node.name = fmt::format("{}_{}", node.op, value_count());
  int depth = recipe_->depth;
  for (const auto& [name, value] : node.attributes) {
    const Recipe* body = recipe_in(value);
    if (body == nullptr) continue;
    if (body->outer_id != 0 && body->outer_id != id()) refuse_capture();
    depth = std::max(depth, body->depth + 1);
  }
  if (depth > onnx::kMaxNesting) {
    fail(ErrorCode::kNotImplemented, "graphs nest more than {} deep, the limit", onnx::kMaxNesting);
  }
  const size_t output_count = node.output_count;
  const ValueNumber first = add(std::move(node), output_count);
  recipe_->depth = depth;
  return first;
}

void Draft::add_output(std::string name, ValueNumber value) {
  check_port_name(name, recipe_->outputs, "output");
  std::optional<DeclaredPort> port = describe(value);
  if (!port) {
    const std::optional<DType> dtype = stated_type(*recipe_, value);
    if (!dtype) recipe_->untyped_output = name;
    port = DeclaredPort{.dtype = dtype.value_or(DType::kF32)};
  }
  port->name = std::move(name);
  recipe_->outputs.push_back(std::move(*port));
  recipe_->output_values.push_back(value);
}

std::optional<DeclaredPort> Draft::describe(ValueNumber value) {
  const Value* known = trial().replay.value(value);
  if (known == nullptr) return std::nullopt;
  DeclaredPort port = {known->name, known->dtype, {!known->container}, container_of(*known)};
  for (const Dim& size : known->shape) {
    port.shape.sizes.push_back(size.is_constant()
                                   ? DeclaredSize{size.constant()}
                                   : DeclaredSize::open(trial().graph.symbols().to_string(size)));
  }
  return port;
}

std::shared_ptr<const ModelSource> Draft::as_source() const {
  return std::make_shared<RecipeSource>(*recipe_);
}

std::shared_ptr<AttributeObject> Draft::as_attribute() const {
  return std::make_shared<Recipe>(*recipe_);
}

}  // namespace linnet
