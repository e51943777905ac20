// Operators that an application defines. Each becomes an OpDef whose functions are the same for
// all, and find the operator through an attribute of the node.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/builder.h"

namespace linnet {

// Immutable. Its functions may run on several threads at once.
class CustomOp : public AttributeObject {
 public:
  enum class Reach : uint8_t {
    kAnything,
    kElement,  // the same position of the data inputs
    kWindow,   // along `axis`, positions [i - before, i + after] of the data inputs
  };

  struct Declaration {
    std::string name;  // after its domain, if that is not the default
    Arity inputs;
    Arity outputs;
    std::vector<std::string> attributes;
    bool is_pure = false;
    Reach reach = Reach::kAnything;
    size_t data_inputs = 1;  // the others are read whole
    int64_t axis = 0;
    int64_t before = 0;
    int64_t after = 0;
  };

  struct Use {
    const Attributes& attributes;  // also some that are not declared, whose names begin with '.'
    std::span<const TensorView* const> inputs;  // null where one is left out
    int64_t opset = 1;
    bool is_run = false;
  };

  explicit CustomOp(Declaration declaration);  // throws if it contradicts itself

  const Declaration& declaration() const { return declaration_; }

  // Sets the types and shapes of `outputs`, which come as those of the first input.
  //
  // Outside a run only constant inputs have data, and a size that varies is a negative stand-in.
  // An output may repeat one. For any other size below 1, each run asks again.
  virtual void infer(const Use& use, std::span<TensorView> outputs) const = 0;

  virtual void compute(const Use& use, std::span<const TensorView* const> outputs) const = 0;

 private:
  Declaration declaration_;
};

// `ops` and one more, which the result keeps alive. Throws if its name is taken.
std::shared_ptr<const OpSet> with_custom_op(const OpSet& ops, std::shared_ptr<CustomOp> custom);

bool is_custom(const OpDef& op);

// What Builder::add_source does for a custom operator of `builder.ops()`.
Values add_custom_node(Builder& builder, const OpDef& op, const SourceNode& source);

}  // namespace linnet
