// Says windowed operators that a backend has no kernel for in terms of those over images.
#include <algorithm>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// A signal is an image one pixel wide.
void pool_as_image(Graph& graph, Node& node) {
  Patch patch(graph, "pool as an image", node);
  patch.needs(node, Preservation::kRepresentation);
  Attributes attributes = node.attributes;
  for (const std::string_view name : {"kernel_shape", "strides", "dilations"}) {
    attributes.set(name, Dims{node.attributes.dims(name)[0], 1});
  }
  const Dims& pads = node.attributes.dims("pads");
  attributes.set("pads", Dims{pads[0], 0, pads[1], 0});
  const Dims& shape = node.inputs[0]->shape;
  Value* image = reshaped(patch, node.inputs[0], {shape[0], shape[1], 1, shape[2]});
  patch.replace(node.output(), reshaped(patch, patch.add(node.op->name, {image}, attributes),
                                        node.output()->shape));
  patch.apply();
}

Value* sliced(Patch& patch, Value* value, Dims starts, Dims steps, Dims shape) {
  return patch.add(
      "StridedSlice", {value},
      {{"starts", std::move(starts)}, {"steps", std::move(steps)}, {"shape", std::move(shape)}});
}

// Along one axis of a transposed convolution, output q * stride + phase - padding gathers from the
// inputs up to q.
struct PhasedAxis {
  PhasedAxis(const Node& node, size_t axis)
      : size(node.inputs[1]->shape[2 + axis].evaluate({})),
        stride(node.attributes.integers("strides")[axis]),
        taps(ceil_div(size, stride)),
        padding(node.attributes.integers("pads")[axis]),
        skipped(std::min(padding / stride, taps - 1)),
        overhang(std::max(ceil_div(size - node.attributes.integers("pads")[2 + axis], stride) - 1,
                          int64_t{0})) {}

  int64_t size;
  int64_t stride;
  int64_t taps;
  int64_t padding;
  int64_t skipped;   // values of q that are all padding
  int64_t overhang;  // and those past the last input
};

// From [channel][column][size][size] to [group, phase, phase, column][channel][tap][tap].
Value* phase_weights(Patch& patch, Value* weights, int64_t groups, PhasedAxis y, PhasedAxis x) {
  const Dim channels = floor_div(weights->shape[0], groups);
  const Dim columns = weights->shape[1];
  const Dims pads = {0, 0, 0, 0, 0, 0, y.taps * y.stride - y.size, x.taps * x.stride - x.size};
  weights = patch.add_source(patch.ops().get("Pad"), {{weights}, {{"pads", pads}}})[0];
  const Dims split = {groups, channels, columns, y.taps, y.stride, x.taps, x.stride};
  weights = sliced(patch, reshaped(patch, weights, split), {0, 0, 0, y.taps - 1, 0, x.taps - 1, 0},
                   {1, 1, 1, -1, 1, -1, 1}, split);
  return reshaped(patch, transposed(patch, weights, {0, 4, 6, 2, 1, 3, 5}),
                  {groups * y.stride * x.stride * columns, channels, y.taps, x.taps});
}

// A plain convolution computes every phase of the strides as channels, which are then interleaved.
void transposed_as_phases(Graph& graph, Node& node) {
  const PhasedAxis y(node, 0);
  const PhasedAxis x(node, 1);
  const int64_t groups = node.attributes.integer("group");
  const Dim columns = node.inputs[1]->shape[1];
  Patch patch(graph, "convolve by phases", node);
  patch.needs(node, Preservation::kOrder);
  Values inputs = {node.inputs[0], phase_weights(patch, node.inputs[1], groups, y, x)};
  if (node.has_input(2)) {
    const Dims repeated = {groups, y.stride * x.stride, columns};
    Value* bias = patch.add("Expand", {reshaped(patch, node.inputs[2], {groups, 1, columns})},
                            {{"shape", repeated}});
    inputs.push_back(reshaped(patch, bias, {product(repeated)}));
  }
  Attributes attributes = node.attributes;
  attributes.set("strides", Dims{1, 1});
  attributes.set("pads",
                 Dims{y.taps - 1 - y.skipped, x.taps - 1 - x.skipped, y.overhang, x.overhang});
  Value* result = patch.add("Conv", inputs, attributes);

  const Dims steps = result->shape;
  result =
      reshaped(patch, result, {steps[0], steps[1], steps[2], groups, y.stride, x.stride, columns});
  result = reshaped(patch, transposed(patch, result, {0, 1, 4, 2, 5, 3, 6}),
                    {steps[0], steps[1] * y.stride, steps[2] * x.stride, groups * columns});
  const Dims starts = {0, y.padding - y.skipped * y.stride, x.padding - x.skipped * x.stride, 0};
  patch.replace(node.output(), sliced(patch, result, starts, Dims(4, 1), node.output()->shape));
  patch.apply();
}

bool has_plain_phases(const Node& node) {
  constexpr int64_t kLargest = 64;
  const auto all_within = [&](const Dims& numbers, Range range) {
    return std::ranges::all_of(
        numbers, [&](const Dim& n) { return n.is_constant() && range.contains(n.evaluate({})); });
  };
  const Dims& pads = node.attributes.dims("pads");
  const auto weights = node.inputs[1]->static_shape();
  return weights && weights->elements() > 0 &&
         all_within(node.attributes.dims("dilations"), {1, 2}) &&
         all_within(node.attributes.dims("strides"), {1, kLargest + 1}) &&
         all_within({pads[0], pads[1]}, {0, kLargest + 1}) &&
         all_within({pads[2], pads[3]}, {-kLargest, kLargest + 1});
}

}  // namespace

void restate_windows(Graph& graph, const FusionLimits& limits) {
  for (Node* node : graph.nodes()) {
    if (node->removed || node->attributes.integer("channels_last", 0) == 0 ||
        node->output()->dtype != DType::kF32 || limits.hosts(*node)) {
      continue;
    }
    const size_t rank = node->output()->rank();
    if (rank == 3 && (node->is("MaxPool") || node->is("AveragePool"))) pool_as_image(graph, *node);
    if (rank == 4 && node->is("ConvTranspose") && has_plain_phases(*node))
      transposed_as_phases(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
