// A graph that an application builds node by node, in ONNX's terms.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/model_source.h"

namespace linnet {

// Values are numbered in the order in which they are added.
using ValueNumber = size_t;

struct DraftNode {
  std::string op;  // after its domain, if that is not the default
  int64_t opset = 1;
  std::string name;  // if empty, it gets one
  std::vector<std::optional<ValueNumber>> inputs;
  std::vector<Attributes::Entry> attributes;  // a graph is a Draft's as_attribute()
  size_t output_count = 1;
};

// Keeps the steps that it is given, and takes them again for each import. It also takes each at
// once, in a graph of its own, to refuse a bad one; then it is as it was before.
// For one thread at a time.
class Draft {
 public:
  Draft(std::string name, std::shared_ptr<const OpSet> ops);
  ~Draft();

  ValueNumber add_input(DeclaredPort port);
  ValueNumber add_constant(Constant constant);
  ValueNumber add_node(DraftNode node);  // its first output
  void add_output(std::string name, ValueNumber value);

  // A value of another draft, which is then the only one that may get this as an attribute.
  ValueNumber add_capture(Draft& outer, ValueNumber value);

  uint64_t id() const;  // no two drafts share one
  size_t value_count() const;
  const std::shared_ptr<const OpSet>& ops() const { return ops_; }

  // The type and the shape, whose open sizes are named by their expressions. Nothing if the value
  // follows one whose rank or axes only a run can tell.
  std::optional<DeclaredPort> describe(ValueNumber value);

  // Copies of the steps so far.
  std::shared_ptr<const ModelSource> as_source() const;
  std::shared_ptr<AttributeObject> as_attribute() const;

  struct Recipe;

 private:
  struct Trial;

  template <typename Taken>
  ValueNumber add(Taken step, size_t value_count);
  Trial& trial();

  std::shared_ptr<const OpSet> ops_;
  std::unique_ptr<Recipe> recipe_;
  std::unique_ptr<Trial> trial_;  // null after a failure, which may have left half a node in it
};

}  // namespace linnet
