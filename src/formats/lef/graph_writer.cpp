// store_graph: writes the canonical form that docs/lef.md defines.
#include <algorithm>
#include <unordered_map>

#include "base/unicode.h"
#include "formats/lef/graph.h"
#include "formats/lef/graph_reader.h"
#include "formats/lef/graph_terms.h"
#include "formats/lef/tensor_list.h"
#include "ir/control.h"

namespace linnet::lef {
namespace {

template <typename... Args>
[[noreturn]] void give_up(fmt::format_string<const Args&...> format, const Args&... args) {
  fail(ErrorCode::kNotImplemented, format, args...);
}

// For text that must come back as it is, which JSON promises of UTF-8 alone.
std::string exact(std::string text) {
  if (!is_utf8(text)) give_up("a name or an attribute is not in UTF-8");
  return text;
}

void add_unless_empty(Json::Members& members, std::string key, const std::vector<Json>& list) {
  if (!list.empty()) members.emplace_back(std::move(key), list);
}

// Writes the main graph or one body.
class GraphWriter {
 public:
  GraphWriter(const Graph& graph, TensorList& tensors)
      : graph_(graph), tensors_(tensors), nodes_(graph.nodes()), numbers_(graph.symbols().size()) {
    for (SymbolId id = 0; id < std::ssize(numbers_); ++id) {
      if (graph.symbols().definition(id) != nullptr) waiting_definitions_.push_back(id);
    }
    for (const Requirement& requirement : graph.symbols().requirements()) {
      waiting_requirements_.push_back(&requirement);
    }
  }

  Json::Members write_graph(std::span<const SymbolId> parameters) {
    Json::Members members = {{"symbols", free_symbols(parameters)}};
    std::vector<Json> inputs;
    for (const Value* input : graph_.inputs()) inputs.push_back(define(*input));
    members.emplace_back("inputs", inputs);
    add_unless_empty(members, "sizes", settled_sizes());
    members.emplace_back("constants", constants());
    std::vector<Json> nodes;
    nodes.reserve(nodes_.size());
    for (const Node* node : nodes_) {
      try {
        nodes.push_back(write_node(*node));
      } catch (const Error& error) {
        throw error.within(node->label());
      }
    }
    members.emplace_back("nodes", nodes);
    std::vector<Json> outputs;
    for (const GraphOutput& output : graph_.outputs()) outputs.push_back(reference(output.value));
    members.emplace_back("outputs", outputs);
    return members;
  }

 private:
  size_t number_of(SymbolId id) const {
    if (!numbers_[id]) give_up("nothing gives the size {} a value", graph_.symbols().name(id));
    return *numbers_[id];
  }

  bool has_value(const Dim& size) const {
    bool all = true;
    size.for_each_symbol([&](SymbolId id) { all &= numbers_[id].has_value(); });
    return all;
  }

  std::vector<Json> free_symbols(std::span<const SymbolId> parameters) {
    std::vector<Json> names;
    const auto add = [&](SymbolId id) {
      if (numbers_[id]) return;
      numbers_[id] = symbol_count_++;
      names.emplace_back(graph_.symbols().name(id));
    };
    std::ranges::for_each(parameters, add);
    for (const Value* input : graph_.inputs()) {
      for (const Dim& size : input->shape) size.for_each_symbol(add);
    }
    return names;
  }

  // The requirements and abbreviations whose symbols all have values by now. Those that never do
  // came from dead code. An abbreviation follows what is required of its parts, and so gets the
  // range that it had.
  std::vector<Json> settled_sizes() {
    std::vector<Json> facts;
    while (true) {
      std::erase_if(waiting_requirements_, [&](const Requirement* requirement) {
        if (!has_value(requirement->a) || !has_value(requirement->b)) return false;
        facts.push_back(requirement_to_json(*requirement, number_of_));
        return true;
      });
      const auto next = std::ranges::find_if(waiting_definitions_, [&](SymbolId id) {
        return has_value(*graph_.symbols().definition(id));
      });
      if (next == waiting_definitions_.end()) return facts;
      facts.push_back(Json::object(
          {{"define", size_to_json(*graph_.symbols().definition(*next), number_of_)}}));
      numbers_[*next] = symbol_count_++;
      waiting_definitions_.erase(next);
    }
  }

  std::vector<Json> constants() {
    std::vector<Json> names;
    const auto add = [&](const Value* value, std::string_view user, size_t position) {
      if (value == nullptr || !value->constant || !values_.emplace(value, values_.size()).second) {
        return;
      }
      const std::string derived = fmt::format("{}:{}", user, position);
      names.emplace_back(
          exact(tensors_.add(*value->constant, value->name.empty() ? derived : value->name)));
    };
    for (const Node* node : nodes_) {
      for (size_t i = 0; i < node->inputs.size(); ++i) add(node->inputs[i], stem_of(*node), i);
    }
    for (size_t i = 0; i < graph_.outputs().size(); ++i)
      add(graph_.outputs()[i].value, "output", i);
    return names;
  }

  static std::string_view stem_of(const Node& node) {
    return node.name.empty() ? node.op->name : node.name;
  }

  // An outline may still mention a symbol that the passes have removed.
  Json::Members outline(const Outline& stated) const {
    return outline_to_json(stated.with_sizes([this](const Dim& size) {
      return has_value(size) ? std::optional(size) : std::nullopt;
    }),
                           number_of_);
  }

  Json define(const Value& value) {
    values_.emplace(&value, values_.size());
    Json::Members members = outline(Outline::of(value));
    if (!value.name.empty()) members.insert(members.begin(), {"name", value.name});
    return Json::object(members);
  }

  Json reference(const Value* value) const {
    return value != nullptr ? Json(values_.at(value)) : Json();
  }

  Json sizes(std::span<const Dim> dims) const {
    std::vector<Json> list;
    for (const Dim& size : dims) list.push_back(size_to_json(size, number_of_));
    return list;
  }

  Json attribute(const StoredOperator& op, const Attributes::Entry& entry) const {
    const auto& [name, value] = entry;
    const auto* object = std::get_if<std::shared_ptr<AttributeObject>>(&value);
    const auto* type =
        object != nullptr ? dynamic_cast<const OutlineAttribute*>(object->get()) : nullptr;
    if (op.find_attribute(name) != nullptr) {
      if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
      if (const auto* real = std::get_if<float>(&value)) return real_to_json(*real);
      if (const auto* text = std::get_if<std::string>(&value)) return exact(*text);
      if (const auto* dims = std::get_if<Dims>(&value)) return sizes(*dims);
      if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) return *texts;
      if (type != nullptr) return Json::object(outline(type->outline));
      if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
        std::vector<Json> list;
        std::ranges::transform(*reals, std::back_inserter(list), real_to_json);
        return list;
      }
    }
    give_up("its attribute '{}' has no stored form", name);
  }

  Json write_body(const Node& node, const Body& body) {
    if (!body.graph) return Json::object({{"failure", body.failure->what()}});
    Json::Members members = GraphWriter(*body.graph, tensors_).write_graph(body.parameters);
    const auto given =
        std::span(node.attributes.dims("sizes")).subspan(body.first_size, body.parameters.size());
    members.insert(members.begin(), {"parameters", sizes(given)});
    return Json::object(members);
  }

  Json write_node(const Node& node) {
    const StoredOperator* op = find_stored_operator(node.op->name);
    if (op == nullptr) give_up("its operator has no stored form");
    Json::Members members = {{"op", node.op->name}, {"name", node.name}};
    std::vector<Json> inputs;
    inputs.reserve(node.inputs.size());
    for (const Value* input : node.inputs) inputs.push_back(reference(input));
    members.emplace_back("inputs", inputs);

    if (const Control* control = control_of(node)) {
      std::vector<Json> bodies;
      for (const Body& body : control->bodies) bodies.push_back(write_body(node, body));
      members.emplace_back("bodies", bodies);
      members.emplace_back("results", results_of(node));
    } else if (!node.attributes.entries().empty()) {
      Json::Members attributes;
      for (const Attributes::Entry& entry : node.attributes.entries()) {
        attributes.emplace_back(entry.first, attribute(*op, entry));
      }
      members.emplace_back("attributes", Json::object(attributes));
    }

    if (!node.measured.empty()) {
      for (const SymbolId id : node.measured) numbers_[id] = symbol_count_++;
      members.emplace_back("measures", node.measured.size());
      add_unless_empty(members, "sizes", settled_sizes());
    }
    std::vector<Json> outputs;
    outputs.reserve(node.outputs.size());
    for (const auto& output : node.outputs) outputs.push_back(define(*output));
    members.emplace_back("outputs", outputs);
    return Json::object(members);
  }

  // What the node measures has no value yet, and so is left open.
  std::vector<Json> results_of(const Node& node) const {
    std::vector<Json> results;
    results.reserve(node.outputs.size());
    for (const auto& output : node.outputs)
      results.push_back(Json::object(outline(Outline::of(*output))));
    return results;
  }

  const Graph& graph_;
  TensorList& tensors_;
  const std::vector<Node*> nodes_;
  std::unordered_map<const Value*, size_t> values_;

  std::vector<std::optional<size_t>> numbers_;  // by SymbolId
  size_t symbol_count_ = 0;
  const SymbolNumber number_of_ = [this](SymbolId id) { return number_of(id); };
  std::vector<SymbolId> waiting_definitions_;
  std::vector<const Requirement*> waiting_requirements_;
};

std::vector<Json> ports_to_json(const std::vector<DeclaredPort>& ports) {
  std::vector<Json> list;
  for (const DeclaredPort& port : ports) {
    if (port.has_default) give_up("the input '{}' has a default", port.name);
    exact(port.name);
    list.push_back(port_to_json(port));
  }
  return list;
}

std::string model_to_json(const ImportedModel& model, TensorList& tensors) {
  if (!model.graph) give_up("its graph depends on {}", model.undecided);
  return Json::object({{"inputs", ports_to_json(model.inputs)},
                       {"outputs", ports_to_json(model.outputs)},
                       {"graph", Json::object(GraphWriter(*model.graph, tensors).write_graph({}))}})
      .text();
}

}  // namespace

std::optional<GraphParts> store_graph(const ImportedModel& model, const NamedConstants& known,
                                      std::string* obstacle) {
  TensorList tensors(known);
  std::string json;
  try {
    json = model_to_json(model, tensors);
    // What is written must open for ever, so it must at least open now.
    read_graph(json, [&](std::string_view name) { return tensors.find(name); },
               {model.graph->ops()});
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory || error.code() == ErrorCode::kIo) throw;
    if (obstacle != nullptr) *obstacle = error.what();
    return std::nullopt;
  }
  tensors.find_uses(*model.graph);
  return GraphParts{{StoredGraph::Form::kCanonical, Bytes::of(std::move(json))}, tensors.take()};
}

}  // namespace linnet::lef
