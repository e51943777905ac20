// The record that defines an operator. CONTRIBUTING.md walks through adding one.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "ir/axis_map.h"
#include "ir/profile.h"

namespace linnet {

class Builder;
class ShapeRule;
class Symbols;
struct Call;
struct Value;

using Values = std::vector<Value*>;

struct AttributeDef {
  // How a change of layout must rewrite it.
  enum class Role : uint8_t {
    kPlain,
    kAxes,     // an axis or a list of axes, not negative once the operator is expanded
    kPerAxis,  // one entry for each axis, or several such runs one after another
  };

  std::string_view name;
  Role role = Role::kPlain;
  // Later opsets pass many integer lists as inputs. The importer moves input number `input` into
  // this attribute, as Dims, so an operator reads it in one way and shape arithmetic dies away.
  int input = -1;
  bool symbolic = false;  // its entries may depend on symbols; otherwise they are constants
  bool internal = false;  // set by the compiler, and refused in a model file
};

struct Arity {
  static constexpr size_t kMany = std::numeric_limits<size_t>::max();
  size_t min = 1;
  size_t max = 1;
};

// A node as a model file states it.
struct SourceNode {
  Values inputs;  // null where an optional one is left out; none that became an attribute
  Attributes attributes;
  size_t output_count = 1;
  int64_t opset = std::numeric_limits<int64_t>::max();  // of the operator's own domain
  int64_t index = 0;  // its position in the file, which gives a random operator its stream
  std::vector<size_t> unnamed_outputs;  // those before the last that the file leaves out

  // An expansion may give null, or nothing, for an output that is not wanted.
  bool wants(size_t output) const;
};

struct OpDef {
  std::string_view name;
  bool internal = false;  // made by the compiler, and unknown to model files
  Arity inputs;           // as in a model file: those that become attributes count
  Arity outputs;
  std::vector<AttributeDef> attributes;
  Profile profile;

  // Optional. Turns a node from a file into canonical nodes, of this operator or of others: it
  // applies the opset's meaning, fills in defaults and makes axes non-negative. Builder::add does
  // not call it, so passes and backends meet canonical nodes only.
  Values (*expand)(Builder& builder, const SourceNode& source) = nullptr;

  // Checks types and shapes, and sets those of the outputs. Null if `expand` replaces the operator.
  void (*infer)(ShapeRule& rule) = nullptr;

  // The plain loop: the oracle for every backend. It may rely on what `infer` required, throws on
  // bad data such as an index out of range, and is not called when all outputs are empty.
  void (*run)(const Call& call) = nullptr;

  // If `infer` made symbols for sizes that depend on data: their values, in that order.
  // `call` has no outputs yet.
  void (*measure)(const Call& call, std::span<int64_t> sizes) = nullptr;

  // For Structure::kView.
  AxisMap (*view)(const Node& node) = nullptr;

  // For Structure::kPointwise, optional: one output element from the inputs' symbolic contents.
  std::optional<Dim> (*symbolic)(std::span<const Dim> operands, const Node& node,
                                 const Symbols& symbols) = nullptr;

  // For kDataMovement, kView and kReshape: how many leading inputs hold the elements that move.
  // Symbolic contents follow them through `run`.
  size_t data_inputs = 1;

  // Permuting the axes of the data inputs, and the attributes by their roles, permutes the output.
  bool follows_layout = false;

  // Its inputs may be sequences or optionals. The importer refuses them for other operators.
  bool takes_containers = false;

  const AttributeDef* find_attribute(std::string_view attribute) const;
};

// Operators by name. The layers below src/ops get the operators through one of these.
class OpSet {
 public:
  void add(OpDef op);
  const OpDef* find(std::string_view name) const;
  const OpDef& get(std::string_view name) const;  // throws if unknown

  // Sorted by name. Adding or changing one invalidates the graphs made with this set.
  const std::vector<OpDef>& all() const { return ops_; }
  std::vector<OpDef>& all() { return ops_; }

 private:
  std::vector<OpDef> ops_;
};

}  // namespace linnet
