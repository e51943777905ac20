// Says windowed operators that a backend has no kernel for in terms of those over images.
#include <algorithm>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// The node's window along two of its axes, where kNoAxis stands for one that is a pixel wide.
constexpr int64_t kNoAxis = -1;

Attributes window_along(const Node& node, int64_t y, int64_t x) {
  Attributes attributes = node.attributes;
  const auto rank = static_cast<int64_t>(node.output()->rank()) - 2;
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads"}) {
    if (!node.attributes.has(name)) continue;
    const Dims& all = node.attributes.dims(name);
    Dims kept;
    for (int64_t first = 0; first < std::ssize(all); first += rank) {
      kept.push_back(all[first + y]);
      kept.push_back(x != kNoAxis ? all[first + x] : Dim(name == "pads" ? 0 : 1));
    }
    attributes.set(name, std::move(kept));
  }
  return attributes;
}

// A volume's slices are pooled as images, and then across. That last step is all that a signal has.
void pool_as_images(Graph& graph, Node& node) {
  Patch patch(graph, "pool as images", node);
  patch.needs(node, Preservation::kOrder);
  const Dims& shape = node.inputs[0]->shape;
  Value* value = node.inputs[0];
  Dim pixels = 1;
  if (shape.size() == 5) {
    value = reshaped(patch, value, {shape[0] * shape[1], shape[2], shape[3], shape[4]});
    value = patch.add(node.op->name, {value}, window_along(node, 1, 2));
    pixels = value->shape[1] * value->shape[2];
  }
  value = reshaped(patch, value, {shape[0], shape[1], pixels, shape.back()});
  value = patch.add(node.op->name, {value}, window_along(node, 0, kNoAxis));
  patch.replace(node.output(), reshaped(patch, value, node.output()->shape));
  patch.apply();
}

Value* sliced(Patch& patch, Value* value, Dims starts, Dims steps, Dims shape) {
  return patch.add(
      "StridedSlice", {value},
      {{"starts", std::move(starts)}, {"steps", std::move(steps)}, {"shape", std::move(shape)}});
}

// Each tap across a volume is a convolution of its slices.
void convolve_by_slices(Graph& graph, Node& node) {
  Patch patch(graph, "convolve by slices", node);
  patch.needs(node, Preservation::kOrder);
  const Dims& pads = node.attributes.dims("pads");
  Value* volume = patch.add_source(
      patch.ops().get("Pad"),
      {{node.inputs[0]}, {{"pads", Dims{0, pads[0], 0, 0, 0, 0, pads[3], 0, 0, 0}}}})[0];
  Dims slices = volume->shape;
  slices[1] = node.output()->shape[1];
  const Dims& filter = node.inputs[1]->shape;
  Value* sum = nullptr;
  for (int64_t tap = 0; tap < filter[2].evaluate({}); ++tap) {
    Value* images = sliced(patch, volume, {0, tap * node.attributes.dims("dilations")[0], 0, 0, 0},
                           {1, node.attributes.dims("strides")[0], 1, 1, 1}, slices);
    Value* weights = sliced(patch, node.inputs[1], {0, 0, tap, 0, 0}, Dims(5, 1),
                            {filter[0], filter[1], 1, filter[3], filter[4]});
    Values inputs = {
        reshaped(patch, images, {slices[0] * slices[1], slices[2], slices[3], slices[4]}),
        reshaped(patch, weights, {filter[0], filter[1], filter[3], filter[4]})};
    if (tap == 0 && node.has_input(2)) inputs.push_back(node.inputs[2]);
    Value* term = patch.add("Conv", inputs, window_along(node, 1, 2));
    sum = tap == 0 ? term : patch.add("Add", {term, sum});
  }
  patch.replace(node.output(), reshaped(patch, sum, node.output()->shape));
  patch.apply();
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
  constexpr int64_t kMostSlices = 32;
  for (Node* node : graph.nodes()) {
    if (node->removed || node->attributes.integer("channels_last", 0) == 0 ||
        node->output()->dtype != DType::kF32 || limits.hosts(*node)) {
      continue;
    }
    const size_t rank = node->output()->rank();
    const bool is_pool = node->is("MaxPool") || node->is("AveragePool");
    if (is_pool && (rank == 3 || rank == 5)) pool_as_images(graph, *node);
    if (rank == 5 && node->is("Conv") &&
        Range{1, kMostSlices + 1}.contains(node->inputs[1]->shape[2].constant().value_or(0))) {
      convolve_by_slices(graph, *node);
    }
    if (rank == 4 && node->is("ConvTranspose") && has_plain_phases(*node))
      transposed_as_phases(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
