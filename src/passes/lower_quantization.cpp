#include <algorithm>
#include <unordered_map>

#include "base/integer_range.h"
#include "passes/exact_products.h"
#include "passes/precision.h"
#include "passes/rewriting.h"
#include "passes/wide_values.h"

namespace linnet::passes {
namespace {

// Float32 holds every one of these.
bool is_short_integer(DType dtype) {
  return (is_integer(dtype) && size_of(dtype) <= 2) || is_narrow_integer(dtype);
}

bool is_same_zero_point(const Value* a, const Value* b) {
  if (a == nullptr || b == nullptr) return a == b;
  return a->rank() == 0 && (a == b || (a->scalar() && a->scalar() == b->scalar()));
}

bool is_in_blocks(const Node& node) { return node.attributes.integer("block_size", 0) != 0; }

// Whether each element of its result is one of its first input's, or of another of that type.
bool passes_codes_on(const Node& node) {
  return node.has(Structure::kReshape) || node.has(Structure::kView) || node.is("Concat") ||
         node.is("MaxPool");
}

// Whether integer sums are only cast to float32, perhaps once a bias has been added.
bool is_wanted_as_floats(const Value& sums, bool may_add = true) {
  return !sums.is_output && std::ranges::all_of(sums.users, [&](const Node* user) {
    if (user->is("Add"))
      return may_add && user->inputs[0] == &sums && is_wanted_as_floats(*user->output(), false);
    return user->is("Cast") && user->output()->dtype == DType::kF32;
  });
}

class Lowering {
 public:
  explicit Lowering(Graph& graph) : graph_(graph) {}

  void visit(Node& node) {
    if (node.attributes.has("keeps_codes")) {
      decode_weights(node);
    } else if (node.is("QuantizeLinear") && !is_in_blocks(node)) {
      lower_quantize(node);
    } else if (node.is("DequantizeLinear") && !is_in_blocks(node)) {
      lower_dequantize(node);
    } else if (node.is("MatMulInteger") || node.is("ConvInteger")) {
      lower_product(node);
    } else if (!node.inputs.empty() && wide_.has_wide_form(node.inputs[0])) {
      carry(node);
    }
  }

 private:
  // Codes, less their zero point.
  struct Centred {
    Value* value;
    const Value* zero_point;
  };

  // A scale or zero point as float32, in a shape that broadcasts to the data.
  Value* parameter(Patch& patch, const Node& node, size_t input) {
    if (!node.has_input(input)) return patch.scalar(DType::kF32, 0);
    Value* wide = wide_.widened(patch, node.inputs[input]);
    if (wide->rank() == 0) return wide;
    Dims shape(node.output()->rank() - node.attributes.integer("axis"), 1);
    shape[0] = wide->shape[0];
    return reshaped(patch, wide, shape);
  }

  static const Value* zero_point_of(const Node& node) {
    return node.has_input(2) ? node.inputs[2] : nullptr;
  }

  // No integer layer has taken them, so they become a constant after all.
  void decode_weights(Node& node) {
    Patch patch(graph_, "lower quantisation", node);
    Attributes attributes = node.attributes;
    attributes.erase("keeps_codes");
    patch.replace(node.output(), patch.add(node.op->name, node.inputs, attributes));
    patch.apply();
  }

  void lower_quantize(Node& node) {
    const DType to = node.output()->dtype;
    if (!is_short_integer(to) || node.attributes.integer("precision") != onnx_code(DType::kF32)) {
      return;
    }
    Patch patch(graph_, "lower quantisation", node);
    patch.needs(node, Preservation::kRepresentation);
    Value* zero_point = parameter(patch, node, 2);
    const auto limit = [&](double code) {
      return patch.add("Sub", {patch.scalar(DType::kF32, code), zero_point});
    };
    Value* centred = cast_to(patch, node.inputs[0], DType::kF32);
    centred = patch.add("Round", {patch.add("Div", {centred, parameter(patch, node, 1)})});
    centred = patch.add("Max", {centred, limit(range_of(to).lowest)});
    centred = patch.add("Min", {centred, limit(range_of(to).highest)});
    Value* codes = wide_.narrowed(patch, patch.add("Add", {centred, zero_point}), to);
    patch.replace(node.output(), codes);
    if (wide_.apply(patch)) centred_[codes] = {centred, zero_point_of(node)};
  }

  void lower_dequantize(Node& node) {
    Value* codes = node.inputs[0];
    // From codes that are stored as such, the plain loop is as quick as a Cast would be.
    if (!wide_.has_wide_form(codes)) return;
    Patch patch(graph_, "lower quantisation", node);
    patch.needs(node, Preservation::kRepresentation);
    const auto known = centred_.find(codes);
    Value* centred =
        known != centred_.end() && is_same_zero_point(known->second.zero_point, zero_point_of(node))
            ? known->second.value
            : patch.add("Sub", {wide_.widened(patch, codes), parameter(patch, node, 2)});
    Value* reals = patch.add("Mul", {centred, parameter(patch, node, 1)});
    patch.replace(node.output(), cast_to(patch, reals, node.output()->dtype));
    wide_.apply(patch);
  }

  static Value* total_of(Patch& patch, const ExactParts& exact, DType dtype, const Dims& shape) {
    Value* total = cast_to(patch, exact.parts[0], dtype);
    for (Value* part : std::span(exact.parts).subspan(1)) {
      total = patch.add("Add", {total, cast_to(patch, part, dtype)});
    }
    if (exact.open_axis < 0) return total;
    return reshaped(patch, patch.add("ReduceSum", {total}, {{"axes", Dims{exact.open_axis}}}),
                    shape);
  }

  // Parts that are only wanted as float32 are added as float32, which rounds only past 2^24.
  void lower_product(Node& node) {
    Patch patch(graph_, "lower quantisation", node);
    patch.needs(node, Preservation::kRepresentation);
    patch.needs(node, Preservation::kOrder);
    const ExactParts exact = exact_parts(patch, node);
    if (exact.parts.empty()) return;
    Value* sums = node.output();
    const bool as_floats = is_wanted_as_floats(*sums);
    Value* total = total_of(patch, exact, as_floats ? DType::kF32 : DType::kI32, sums->shape);
    patch.replace(sums, wide_.narrowed(patch, total, DType::kI32));
    wide_.apply(patch);
  }

  void carry(Node& node) {
    const DType codes = node.inputs[0]->dtype;
    const bool casts_back = node.is("Cast") && node.output()->dtype == DType::kF32;
    const bool adds_bias =
        node.is("Add") && codes == DType::kI32 && is_wanted_as_floats(*node.output(), false);
    if (!casts_back && !adds_bias && (!passes_codes_on(node) || !node.measured.empty())) return;
    Patch patch(graph_, "lower quantisation", node);
    if (casts_back) {
      patch.replace(node.output(), wide_.widened(patch, node.inputs[0]));
    } else {
      Values inputs = node.inputs;
      for (Value*& input : inputs) {
        if (input != nullptr && input->dtype == codes) input = wide_.widened(patch, input);
      }
      wide_.rebuild(patch, node, inputs);
    }
    wide_.apply(patch);
  }

  Graph& graph_;
  WideValues wide_;
  std::unordered_map<const Value*, Centred> centred_;  // by the codes
};

}  // namespace

void lower_quantization(Graph& graph) {
  Lowering lowering(graph);
  for (Node* node : graph.nodes()) {
    if (!node->removed) lowering.visit(*node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
