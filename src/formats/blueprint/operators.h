// A blueprint's operators, each said with Linnet's own.
#pragma once

#include <span>
#include <string_view>

#include "formats/blueprint/blueprint.h"
#include "ops/common/expr.h"

namespace linnet::blueprint {

class Operation;

// How an operator treats the rows of a sequence, which tells whether it can take a token at a time.
enum class Rows : uint8_t {
  kMixed,      // it cannot
  kElements,   // it keeps the elements' order, and its operands broadcast
  kLastAxis,   // it works along the last axis of `input`, with fixed weights
  kLookup,     // it gives a row for each element of `input`
  kOtherAxes,  // it joins or cuts, and keeps every row if there are as many as before
  kCausal,     // each row reads those before it
  kQueries,    // each row of `q` reads all of the other operands
};

struct Operator {
  std::string_view name;
  ops::Expr (*add)(const Operation& operation) = nullptr;  // gives float32
  Rows rows = Rows::kMixed;
};

const Operator& operator_named(std::string_view name);  // throws if there is none

std::span<const Operator> dense_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> image_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> quantization_operators();

// In dense.cpp.
bool is_dense(const NodeInfo& node);
int64_t heads_in(const NodeInfo& node, int64_t width);  // of an attention node
bool are_most_dense_weights_depth_first(const Blueprint& blueprint);
// Makes each CrossAttention's keys and values a node of their own, so that they can be kept.
void separate_memories(Blueprint& blueprint);

// In quantization.cpp.
bool passes_codes_on(const NodeInfo& node);  // whether it runs in 8 bits if its result has codes
void spread_codes(Blueprint& blueprint);     // sets TensorInfo::codes
Codes read_codes(const JsonField& params, const std::string& side);   // "input" or "output"
ops::Expr centred_codes(const ops::Expr& reals, const Codes& codes);  // each less the zero point
ops::Expr rounded_to(const ops::Expr& reals, const Codes& codes);

}  // namespace linnet::blueprint
