// ONNX Runtime's operators on codes. Each dequantises, does its real work, and quantises.
#include <algorithm>

#include "ops/common/quantization.h"

namespace linnet::ops {
namespace {

// The codes in input `first`, with their scale and zero point after them.
Value* reals_at(Builder& builder, const SourceNode& source, size_t first) {
  Value* codes = required_input(source, first);
  if (codes->dtype != DType::kI8 && codes->dtype != DType::kU8) {
    fail(ErrorCode::kModel, "input {} is {}, but must be int8 or uint8", first,
         name_of(codes->dtype));
  }
  return dequantize(builder, codes, per_tensor(builder, source, first + 1));
}

// With the parameters from input `first` on, and the type of input `like`.
Values as_codes(Builder& builder, Value* reals, const SourceNode& source, size_t first,
                size_t like = 0) {
  return {quantize(builder, reals, per_tensor(builder, source, first),
                   required_input(source, like)->dtype)};
}

Values expand_unary(Builder& builder, const SourceNode& source, std::string_view op) {
  Attributes attributes = source.attributes;
  attributes.erase("channels_last");
  Value* reals = reals_at(builder, source, 0);
  if (source.attributes.integer("channels_last", 0) == 0) {
    return as_codes(builder, add_from_source(builder, op, {reals}, attributes), source, 3);
  }
  check_rank_at_least(*reals, 3, "the input");
  std::vector<int64_t> to_first = all_axes(reals->rank());
  std::vector<int64_t> to_last = to_first;
  std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  reals = add_from_source(builder, op, {Expr(builder, reals).transpose(to_first)}, attributes);
  return as_codes(builder, Expr(builder, reals).transpose(to_last), source, 3);
}

Values expand_binary(Builder& builder, const SourceNode& source, std::string_view op) {
  Value* reals = builder.add(op, {reals_at(builder, source, 0), reals_at(builder, source, 3)});
  return as_codes(builder, reals, source, 6);
}

Values expand_softmax(Builder& builder, const SourceNode& source) {
  const SourceNode softmax = {.inputs = {reals_at(builder, source, 0)},
                              .attributes = {{"axis", source.attributes.integer("axis", -1)}},
                              .opset = source.attributes.integer("opset")};
  return as_codes(builder, builder.add_source(builder.ops().get("Softmax"), softmax)[0], source, 3);
}

Values expand_where(Builder& builder, const SourceNode& source) {
  Value* reals = builder.add("Where", {required_input(source, 0), reals_at(builder, source, 1),
                                       reals_at(builder, source, 4)});
  return as_codes(builder, reals, source, 7, 1);
}

Values expand_concat(Builder& builder, const SourceNode& source) {
  Values parts;
  for (size_t first = 2; first < source.inputs.size(); first += 3) {
    parts.push_back(reals_at(builder, source, first));
  }
  return as_codes(builder, add_from_source(builder, "Concat", parts, source.attributes), source, 0,
                  1);
}

}  // namespace

void define_q_linear(OpSet& ops) {
  const auto add = [&](std::string_view name, Arity inputs, std::vector<AttributeDef> attributes,
                       std::string_view summary, decltype(OpDef::expand) expand) {
    ops.add({.name = name,
             .inputs = inputs,
             .attributes = std::move(attributes),
             .profile = {.possible_primitives = {"fused_load", "fused_store"},
                         .pipeline = {"dequantise", "compute", "quantise"},
                         .summary = summary},
             .expand = expand});
  };
  add("com.microsoft.QLinearAdd", {7, 8}, {}, "Adds quantised tensors.",
      [](Builder& builder, const SourceNode& source) {
        return expand_binary(builder, source, "Add");
      });
  add("com.microsoft.QLinearMul", {7, 8}, {}, "Multiplies quantised tensors.",
      [](Builder& builder, const SourceNode& source) {
        return expand_binary(builder, source, "Mul");
      });
  add("com.microsoft.QLinearSigmoid", {4, 5}, {}, "Takes the sigmoid of a quantised tensor.",
      [](Builder& builder, const SourceNode& source) {
        return expand_unary(builder, source, "Sigmoid");
      });
  add("com.microsoft.QLinearLeakyRelu", {4, 5}, {{"alpha"}},
      "Scales the negative elements of a quantised tensor.",
      [](Builder& builder, const SourceNode& source) {
        return expand_unary(builder, source, "LeakyRelu");
      });
  add("com.microsoft.QLinearGlobalAveragePool", {5, 5}, {{"channels_last"}},
      "Averages each channel of a quantised tensor.",
      [](Builder& builder, const SourceNode& source) {
        return expand_unary(builder, source, "GlobalAveragePool");
      });
  add("com.microsoft.QLinearAveragePool", {4, 5},
      {{"auto_pad"},
       {"ceil_mode"},
       {"channels_last"},
       {"count_include_pad"},
       {"kernel_shape"},
       {"pads"},
       {"strides"}},
      "Averages each window of a quantised tensor.",
      [](Builder& builder, const SourceNode& source) {
        return expand_unary(builder, source, "AveragePool");
      });
  add("com.microsoft.QLinearSoftmax", {5, 5}, {{"axis"}, {"opset"}},
      "Takes the softmax of a quantised tensor.", expand_softmax);
  add("com.microsoft.QLinearWhere", {9, 9}, {}, "Picks from one of two quantised tensors.",
      expand_where);
  add("com.microsoft.QLinearConcat", {5, Arity::kMany}, {{"axis"}},
      "Joins quantised tensors along an axis.", expand_concat);
}

}  // namespace linnet::ops
