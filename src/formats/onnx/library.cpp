#include "formats/onnx/library.h"

#include "base/error.h"

namespace linnet::onnx {

void check_nesting(int depth, const NodeProto& node) {
  if (depth <= kMaxNesting) return;
  fail(ErrorCode::kNotImplemented, "{}: subgraphs and functions nest more than {} deep, the limit",
       node.label(), kMaxNesting);
}

void check_node_count(int64_t count, const NodeProto& node) {
  if (count <= kMaxNodes) return;
  fail(ErrorCode::kNotImplemented, "{}: the model expands to more than {} nodes, the limit",
       node.label(), kMaxNodes);
}

Library::Library(const ModelFile& file) {
  for (const std::string_view message : file.model.functions) {
    FunctionProto function = FunctionProto::parse(message);
    const FunctionKey key(function.domain, function.name, function.overload);
    if (!functions_.try_emplace(key, std::move(function)).second) {
      fail(ErrorCode::kModel, "the function '{}' is defined twice", std::get<1>(key));
    }
  }
  count(file.graph, 0, census_);
}

const FunctionProto* Library::function_called_by(const NodeProto& node) const {
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found == functions_.end() ? nullptr : &found->second;
}

const GraphProto& Library::subgraph(std::string_view message) {
  const auto found = subgraphs_.find(message.data());
  if (found != subgraphs_.end()) return found->second;
  return subgraphs_[message.data()] = GraphProto::parse(message);
}

const Wiring& Library::wiring_of(const GraphProto& graph) { return wire(graph, false, 0); }

const Wiring& Library::wiring_of(std::string_view message) {
  return wire(subgraph(message), true, 0);
}

const Wiring& Library::wire(const GraphProto& graph, bool may_capture, int depth) {
  const auto found = wirings_.find(&graph);
  if (found != wirings_.end()) return found->second;
  for (const NodeProto& node : graph.nodes) {
    if (!node.graphs.empty()) check_nesting(depth + 1, node);
  }
  Wiring wiring = Wiring::of(graph, may_capture, [&](std::string_view message) -> const Wiring& {
    return wire(subgraph(message), true, depth + 1);
  });
  return wirings_[&graph] = std::move(wiring);
}

void Library::count(const GraphProto& graph, int depth, Census& census) {
  for (const NodeProto& node : graph.nodes) {
    const FunctionProto* function = function_called_by(node);
    if (function != nullptr || !node.graphs.empty()) check_nesting(depth + 1, node);
    for (const std::string_view message : node.graphs) count(subgraph(message), depth + 1, census);
    if (function == nullptr) {
      ++census.operators[node.qualified_type()];
    } else {
      const Census& called = census_of(*function, depth + 1);
      for (const auto& [type, uses] : called.operators) census.operators[type] += uses;
      census.nodes += called.nodes;
    }
    check_node_count(++census.nodes, node);
  }
}

const Library::Census& Library::census_of(const FunctionProto& function, int depth) {
  const bool is_new = !function_censuses_.contains(&function);
  std::optional<Census>& entry = function_censuses_[&function];
  if (is_new) {
    Census census;
    count(function.graph, depth, census);
    entry = std::move(census);
  }
  if (!entry) fail(ErrorCode::kModel, "the function '{}' calls itself", function.name);
  return *entry;
}

}  // namespace linnet::onnx
