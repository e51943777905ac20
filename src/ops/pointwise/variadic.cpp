// Operators that take any number of inputs in a file, and two in a canonical node.
#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

Value* chain(Builder& builder, std::string_view op, const SourceNode& source) {
  Value* result = required_input(source, 0);
  for (size_t index = 1; index < source.inputs.size(); ++index) {
    result = builder.add(op, {result, required_input(source, index)});
  }
  return result;
}

Values expand_mean(Builder& builder, const SourceNode& source) {
  Value* sum = chain(builder, "Add", source);
  const auto count = static_cast<double>(source.inputs.size());
  return {builder.add("Div", {sum, builder.scalar(sum->dtype, count)})};
}

void infer_binary(ShapeRule& rule) {
  if (rule.input_count() != 2) fail(ErrorCode::kModel, "a canonical node must have two inputs");
  infer_same_type<Types::kNumbers>(rule);
}

SymbolicResult symbolic_min(Operands x, const Node& /*node*/, const Symbols& symbols) {
  return symbols.min(x[0], x[1]);
}

SymbolicResult symbolic_max(Operands x, const Node& /*node*/, const Symbols& symbols) {
  return symbols.max(x[0], x[1]);
}

OpDef variadic(const PointwiseRow& row, decltype(OpDef::expand) expand) {
  OpDef op = pointwise(row);
  op.inputs = {1, Arity::kMany};
  op.expand = expand;
  return op;
}

}  // namespace

void define_variadic(OpSet& ops) {
  ops.add(variadic({"Min", 2, infer_binary, "Takes the smallest of its inputs at each position.",
                    in_wide_type([](auto a, auto b) { return smaller(a, b); }), symbolic_min},
                   [](Builder& builder, const SourceNode& source) {
                     return Values{chain(builder, "Min", source)};
                   }));
  ops.add(variadic({"Max", 2, infer_binary, "Takes the largest of its inputs at each position.",
                    in_wide_type([](auto a, auto b) { return larger(a, b); }), symbolic_max},
                   [](Builder& builder, const SourceNode& source) {
                     return Values{chain(builder, "Max", source)};
                   }));
  ops.add(variadic({.name = "Sum", .summary = "Adds any number of tensors."},
                   [](Builder& builder, const SourceNode& source) {
                     return Values{chain(builder, "Add", source)};
                   }));
  ops.add(variadic({.name = "Mean", .summary = "Averages any number of tensors."}, expand_mean));
}

}  // namespace linnet::ops
