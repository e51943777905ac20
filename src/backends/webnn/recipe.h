#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/tensor.h"
#include "ir/graph.h"

namespace linnet::webnn {

// A graph for one set of sizes, as a Host takes it.
struct Description {
  std::string json;
  std::vector<Tensor> constants;
};

// A copy of a graph, for all sizes, that outlives it. WebNN knows no symbols, so nodes that read
// only sizes and constants are computed for each description, and become its constants.
class Recipe {
 public:
  // The graph's values that WebNN reads and writes, in the descriptions' order.
  struct Terminals {
    Values inputs;
    Values outputs;
  };

  // Throws ErrorCode::kHardware if a node cannot be described.
  Recipe(const Graph& graph, Terminals& terminals);

  // The symbols that descriptions depend on.
  const std::vector<SymbolId>& symbols() const { return symbols_; }

  Description describe(std::span<const int64_t> symbols) const;

  // With null for each size that varies, and without the constants' elements.
  std::string outline() const;

 private:
  static constexpr int kLeftOut = -1;

  struct Operand {
    DType dtype = DType::kF32;
    Dims shape;
    std::optional<Constant> constant;
    bool varies = false;  // between runs of equal sizes
  };

  struct Step {
    const OpDef* op = nullptr;
    std::string label;
    Attributes attributes;
    std::vector<int> inputs;  // in operands_
    std::vector<int> outputs;
    bool varies = false;
  };

  using Numbers = std::unordered_map<const Value*, int>;

  int number_of(const Value* value, Numbers& numbers);
  void add_step(const Node& node, Numbers& numbers);
  void note_symbols(const Dim& dim);
  void compute(const Step& step, std::span<const int64_t> symbols,
               std::vector<Tensor>& tensors) const;
  std::string to_json(std::optional<std::span<const int64_t>> symbols) const;

  std::vector<Operand> operands_;
  std::vector<Step> steps_;
  std::vector<int> inputs_;
  std::vector<int> constants_;  // what does not vary, but is read by a step that does
  std::vector<int> outputs_;
  std::vector<SymbolId> symbols_;
};

}  // namespace linnet::webnn
