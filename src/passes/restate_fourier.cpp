// Rewrites around the Fourier transform of a real signal, as vocoders use it.
#include <bit>
#include <cmath>
#include <numbers>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// Up to here a product with the basis is many times faster than the plain loop's transform, and its
// sums are too short to round much worse.
constexpr int64_t kMaxProductLength = 128;

// The length of a forward transform of real numbers, or 0 if the node is no such thing.
int64_t real_transform_length(const Node* node) {
  if (node == nullptr || !node->is("DFT") || node->attributes.integer("inverse") != 0 ||
      node->inputs[0]->shape.back() != 1 || node->output()->dtype != DType::kF32) {
    return 0;
  }
  return node->attributes.dims("dft_length")[0].constant().value_or(0);
}

// The node from whose result `value` only picks, moves or rounds elements.
const Node* origin_of(const Value* value) {
  const Node* node = value->producer;
  while (node != nullptr && (node->has(Structure::kView) || node->has(Structure::kReshape) ||
                             node->is("Gather") || node->is("Cast"))) {
    node = node->inputs[0]->producer;
  }
  return node;
}

bool compares_with_zero(const Value* condition, std::string_view op, const Value* operand) {
  const Node* node = produced_by(condition, op);
  return node != nullptr && node->inputs[0] == operand && node->inputs[1]->scalar() == 0;
}

// PyTorch exports atan2(y, x) as Where(x < 0, Where(y > 0, a + pi, a - pi), a) with a = Atan(y /
// x), which is -pi and not pi for y = 0, and NaN at the origin. The first and last bins of a real
// signal always have y = 0. Unless the length is a power of two, ONNX Runtime has rounding noise of
// either sign there, so the graph has no answer of its own, and the one that it was trained with is
// best.
void mend_phase(Graph& graph, Node& node) {
  const Node* arctangent = produced_by(node.inputs[2], "Atan");
  const Node* ratio = arctangent != nullptr ? produced_by(arctangent->inputs[0], "Div") : nullptr;
  const Node* turned = produced_by(node.inputs[1], "Where");
  if (ratio == nullptr || turned == nullptr || node.output()->dtype != DType::kF32) return;
  Value* y = ratio->inputs[0];
  Value* x = ratio->inputs[1];
  constexpr double kHalfPrecision = 1e-3;
  const auto is_half_turn = [&](const Value* value, std::string_view op) {
    const Node* step = produced_by(value, op);
    return step != nullptr && step->inputs[0] == arctangent->output() &&
           std::abs(step->inputs[1]->scalar().value_or(0) - std::numbers::pi) < kHalfPrecision;
  };
  const int64_t length = real_transform_length(origin_of(y));
  if (length == 0 || std::has_single_bit(static_cast<uint64_t>(length)) ||
      origin_of(x) != origin_of(y) || !compares_with_zero(node.inputs[0], "Less", x) ||
      !compares_with_zero(turned->inputs[0], "Greater", y) ||
      !is_half_turn(turned->inputs[1], "Add") || !is_half_turn(turned->inputs[2], "Sub")) {
    return;
  }

  Patch patch(graph, "phase of a real bin", node);
  patch.needs(*origin_of(y), Preservation::kOrder);
  Value* zero = patch.scalar(DType::kF32, 0);
  Value* pi = turned->inputs[1]->producer->inputs[1];
  Value* slope =
      patch.add("Where", {patch.add("Equal", {y, zero}), zero, patch.add("Div", {y, x})});
  Value* angle = patch.add("Atan", {slope});
  Value* turn = patch.add("Where", {patch.add("Less", {y, zero}), patch.add("Neg", {pi}), pi});
  patch.replace(node.output(),
                patch.add("Where", {node.inputs[0], patch.add("Add", {angle, turn}), angle}));
  patch.apply();
}

// [length, bins * 2]. Quarter turns are exact, so that real bins stay real.
Tensor fourier_basis(int64_t length, int64_t bins) {
  std::vector<float> basis;
  basis.reserve(length * bins * 2);
  for (int64_t position = 0; position < length; ++position) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      const int64_t turns = position * bin % length;
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(turns) / static_cast<double>(length);
      for (const double part : {std::cos(angle), std::sin(angle)}) {
        basis.push_back(static_cast<float>(4 * turns % length == 0 ? std::round(part) : part));
      }
    }
  }
  return Tensor::floats({length, bins * 2}, basis);
}

void transform_by_product(Graph& graph, Node& node) {
  const int64_t length = real_transform_length(&node);
  const Dims& shape = node.inputs[0]->shape;
  const size_t axis = shape.size() - 2;
  if (length == 0 || length > kMaxProductLength || axis == 0 || shape[axis] != length ||
      node.attributes.integer("axis") != static_cast<int64_t>(axis)) {
    return;
  }
  Patch patch(graph, "transform by product", node);
  patch.needs(node, Preservation::kOrder);
  Value* frames = reshaped(patch, node.inputs[0], Dims(shape.begin(), shape.end() - 1));
  Value* basis = patch.constant(fourier_basis(length, node.output()->shape[axis].evaluate({})));
  patch.replace(node.output(),
                reshaped(patch, patch.add("MatMul", {frames, basis}), node.output()->shape));
  patch.apply();
}

}  // namespace

void restate_fourier(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!node->removed && node->is("Where")) mend_phase(graph, *node);
  }
  for (Node* node : graph.nodes()) {
    if (!node->removed && node->is("DFT")) transform_by_product(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
