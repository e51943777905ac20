#include "ir/text.h"

#include <fmt/core.h>

#include <unordered_map>

#include "ir/control.h"
#include "ir/region.h"

namespace linnet {
namespace {

void append(std::string& list, std::string_view separator, std::string_view item) {
  if (!list.empty()) list += separator;
  list += item;
}

class Printer {
 public:
  Printer(const Graph& graph, std::string indent) : graph_(graph), indent_(std::move(indent)) {}

  std::string print() {
    std::string text;
    for (const Value* input : graph_.inputs()) {
      text += fmt::format("{}input {} '{}'\n", indent_, define(*input), input->name);
    }
    for (const Node* node : graph_.nodes()) {
      text += indent_ + line(*node);
      if (const Control* control = control_of(*node)) text += bodies(*control);
    }
    for (const GraphOutput& output : graph_.outputs()) {
      text += fmt::format("{}output {} '{}'\n", indent_, use(output.value), output.name);
    }
    return text;
  }

 private:
  std::string bodies(const Control& control) const {
    std::string text;
    for (const Body& body : control.bodies) {
      const bool is_first = &body == &control.bodies.front();
      text += fmt::format("{}  {}:\n", indent_,
                          control.bodies.size() == 1 ? "body"
                          : is_first                 ? "then"
                                                     : "else");
      text += body.graph ? Printer(*body.graph, indent_ + "    ").print()
                         : fmt::format("{}    fails: {}\n", indent_, body.failure->what());
    }
    return text;
  }

  std::string type(const Value& value) const {
    if (value.container) {
      return fmt::format("{}({})", name_of(container_of(value)), name_of(value.dtype));
    }
    return std::string(name_of(value.dtype)) + graph_.symbols().to_string(value.shape);
  }

  std::string define(const Value& value) {
    numbers_.emplace(&value, numbers_.size());
    return fmt::format("{}: {}", use(&value), type(value));
  }

  std::string use(const Value* value) const {
    if (value == nullptr) return "_";
    if (const auto scalar = value->scalar()) return fmt::format("{:g}", *scalar);
    if (value->constant) return type(*value);
    return fmt::format("%{}", numbers_.at(value));
  }

  std::string attribute_text(const Attribute& attribute) const {
    if (const auto* value = std::get_if<int64_t>(&attribute)) return std::to_string(*value);
    if (const auto* value = std::get_if<float>(&attribute)) return fmt::format("{:g}", *value);
    if (const auto* value = std::get_if<std::string>(&attribute)) return *value;
    if (const auto* value = std::get_if<Dims>(&attribute)) {
      return graph_.symbols().to_string(*value);
    }
    return "...";
  }

  std::string line(const Node& node) {
    std::string outputs;
    for (const auto& output : node.outputs) append(outputs, ", ", define(*output));
    std::string operands;
    for (const Value* input : node.inputs) append(operands, ", ", use(input));
    for (const auto& [name, attribute] : node.attributes.entries()) {
      if (name.starts_with('.')) continue;  // the compiler's notes on a custom operator
      append(operands, ", ", name + "=" + attribute_text(attribute));
    }
    std::string notes = node.name;
    if (node.exact) append(notes, ", ", "exact");
    if (node.chain != 0) append(notes, ", ", fmt::format("chain {}", node.chain));
    return fmt::format("{} = {}({}){}\n", outputs, op_summary(node), operands,
                       notes.empty() ? "" : "  # " + notes);
  }

  const Graph& graph_;
  std::string indent_;
  std::unordered_map<const Value*, size_t> numbers_;
};

}  // namespace

std::string to_text(const Graph& graph) { return Printer(graph, "").print(); }

std::string op_summary(const Node& node) {
  if (!node.region) return std::string(node.op->name);
  std::string summary;
  const auto add_terms = [&](const Expression& expression) {
    for (const Term& term : expression) {
      if (term.kind == Term::Kind::kApply) append(summary, "+", term.op->name);
    }
  };
  add_terms(node.region->load);
  if (node.region->core != nullptr) append(summary, "+", node.region->core->name);
  add_terms(node.region->store);
  return summary.empty() ? "Copy" : summary;
}

}  // namespace linnet
