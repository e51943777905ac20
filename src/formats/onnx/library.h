#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>

#include "formats/onnx/model_file.h"
#include "formats/onnx/wiring.h"

namespace linnet::onnx {

// Of subgraphs and function calls within each other.
inline constexpr int kMaxNesting = 64;
// With every function call expanded, and every attempt at a loop's body counted.
inline constexpr int64_t kMaxNodes = int64_t{1} << 21;

void check_nesting(int depth, const NodeProto& node);
void check_node_count(int64_t count, const NodeProto& node);

// All the graphs of one file: the main one, its subgraphs and its functions. Each is parsed once.
class Library {
 public:
  using Counts = std::map<std::string, int64_t>;

  // Throws on recursion, and past the limits above, before anything is expanded.
  explicit Library(const ModelFile& file);

  // How many nodes have each qualified type, with subgraphs and function calls expanded.
  const Counts& operator_counts() const { return census_.operators; }

  const FunctionProto* function_called_by(const NodeProto& node) const;  // null for an operator
  const GraphProto& subgraph(std::string_view message);

  // For the main graph or a function's, which capture nothing, and for a subgraph.
  const Wiring& wiring_of(const GraphProto& graph);
  const Wiring& wiring_of(std::string_view message);

 private:
  struct Census {
    Counts operators;
    int64_t nodes = 0;
  };

  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  void count(const GraphProto& graph, int depth, Census& census);
  const Census& census_of(const FunctionProto& function, int depth);
  const Wiring& wire(const GraphProto& graph, bool may_capture, int depth);

  std::map<FunctionKey, FunctionProto> functions_;
  std::unordered_map<const char*, GraphProto> subgraphs_;  // by their place in the file
  std::unordered_map<const GraphProto*, Wiring> wirings_;
  // Empty while it is being counted.
  std::unordered_map<const FunctionProto*, std::optional<Census>> function_censuses_;
  Census census_;
};

}  // namespace linnet::onnx
