#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/wiring.h"
#include "ir/builder.h"

namespace linnet::onnx {

// How much of one of the model's inputs is built into the graph.
enum class Need : uint8_t { kNothing, kShape, kElements };

struct InputBinding {
  Need need = Need::kNothing;
  const TensorView* tensor = nullptr;  // a run's value for it, if that is known
};

// One attempt to turn the file's nodes, whose operators are all known, into a Graph.
class Translator {
 public:
  // `bindings` has an entry for each input, with a tensor wherever something is needed.
  Translator(const GraphProto& source, const Wiring& wiring, std::span<const OpsetProto> opsets,
             TensorReader& tensors, std::span<InputBinding> bindings, Graph& graph);

  // False if more must be known of the inputs. It has then raised their needs in `bindings`.
  bool translate();

 private:
  // What gives a symbol its value: an input's shape, or what a node measures.
  struct Origin {
    size_t input = Wiring::kNone;
    size_t node = Wiring::kNone;
  };

  void add_inputs();
  bool add_node(size_t index);
  Value* value_at(size_t slot);

  // The elements of a node's input that becomes `attribute`, if they can be had.
  std::optional<Dims> integers_at(size_t slot, const AttributeDef& attribute);
  // Raises the needs of the inputs that would make those elements known.
  void trace_needs(size_t slot, const AttributeDef& attribute);
  bool raise_need(size_t input, Need need, const AttributeDef& attribute);

  const GraphProto& source_;
  const Wiring& wiring_;
  std::span<const OpsetProto> opsets_;
  TensorReader& tensors_;
  std::span<InputBinding> bindings_;
  Graph& graph_;
  Builder builder_;
  Values values_;                // by slot
  std::vector<Origin> origins_;  // by SymbolId
  std::unordered_map<const Value*, Value*>
      read_sizes_;  // so that one list gives one set of symbols
};

}  // namespace linnet::onnx
