// Walks forward, moving each dequantisation later until it meets a quantisation, which leaves a
// table, or an operator that can work on the codes themselves.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/convert.h"
#include "ops/common/integer_layers.h"
#include "passes/integer/ending.h"
#include "passes/integer/tables.h"
#include "passes/integer/weights.h"
#include "passes/passes.h"
#include "passes/precision.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

constexpr const char* kRule = "use integers";

bool is_scalar(const Value* input) { return input == nullptr || input->scalar(); }

// Codes, with real numbers that are evenly spaced and include zero.
struct Linear {
  Coded coded;
  Affine affine;

  static std::optional<Linear> of(Value* value) {
    const std::optional<Coded> coded = Coded::of(value);
    const std::optional<Affine> affine = coded ? coded->affine() : std::nullopt;
    if (!coded || !affine) return std::nullopt;
    return {{*coded, *affine}};
  }
};

template <typename T>
Value* list_of(Builder& builder, DType dtype, const std::vector<T>& numbers) {
  const Tensor list(dtype, {std::ssize(numbers)});
  std::ranges::copy(numbers, list.as<T>());
  return builder.constant(list);
}

// The kernels store the padding, so it must be of a sensible size.
bool has_usual_window(const Node& conv) {
  constexpr int64_t kMaxSpan = 4096;
  const Dims& weights = conv.inputs[1]->shape;
  const std::vector<int64_t> dilations = conv.attributes.integers("dilations");
  const std::vector<int64_t> strides = conv.attributes.integers("strides");
  const Dims& pads = conv.attributes.dims("pads");
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = i % dilations.size();
    const int64_t extent = weights[2 + axis].evaluate({}) * dilations[axis];
    const int64_t pad = std::abs(pads[i].constant().value_or(0));
    if (std::max({extent, strides[axis], pad}) > kMaxSpan) return false;
  }
  return true;
}

bool restate_contraction(Graph& graph, Node& node) {
  if (!has_integer_weights(node)) return false;
  const bool is_conv = node.attributes.has("group");
  const std::optional<Linear> input = Linear::of(node.inputs[0]);
  if (!input || (is_conv && !has_usual_window(node))) return false;
  const bool gives_sums = node.output()->dtype == DType::kI32;
  if (gives_sums && input->affine.scale != 1) return false;
  if (node.has_input(2) && !node.inputs[2]->constant) return false;
  std::optional<IntegerWeights> weights = integer_weights_of(node);
  if (!weights) return false;

  for (float& scale : weights->scales) scale *= input->affine.scale;
  Ending ending(node, weights->scales, is_conv ? 1 : node.output()->rank() - 1,
                std::numeric_limits<int32_t>::max() - weights->largest_sum);
  if (node.has_input(2)) {
    const Tensor bias = node.inputs[2]->constant->load();
    ending.shift({bias.as<float>(), bias.as<float>() + bias.elements()});
  }
  const auto is_finite = [](float x) { return std::isfinite(x); };
  if (!std::ranges::all_of(ending.scales, is_finite)) return false;
  if (!std::ranges::all_of(ending.offsets, is_finite)) return false;
  ending.extend();

  Patch patch(graph, kRule, ending.last());
  patch.set_name(node.name);
  patch.needs(node, Preservation::kOrder);
  Attributes attributes = node.attributes;
  attributes.set("input_zero", input->affine.zero);
  attributes.set("to", onnx_code(ending.result_type()));
  attributes.set("rounding", ops::to_attribute(ending.rounding));
  const Values inputs = {
      input->coded.unsigned_codes(patch),
      weights->stored != nullptr ? weights->stored : patch.constant(weights->centred),
      list_of(patch, DType::kI32, ending.bias), list_of(patch, DType::kF32, ending.scales),
      list_of(patch, DType::kF32, ending.offsets)};
  ending.replace(patch, patch.add(is_conv ? "linnet.IntegerConv" : "linnet.IntegerMatMul", inputs,
                                  attributes));
  return patch.apply();
}

// Pointwise work whose operands all follow from the same codes.
bool tabulate(Graph& graph, Node& node) {
  if (!works_on_tables(node)) return false;
  std::vector<Coded> operands(node.inputs.size());
  std::vector<Coded*> varying;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (is_scalar(node.inputs[i])) continue;
    const std::optional<Coded> coded = Coded::of(node.inputs[i]);
    if (!coded || coded->codes->shape != node.output()->shape) return false;
    operands[i] = *coded;
    varying.push_back(&operands[i]);
  }
  if (varying.empty()) return false;
  const auto differs = [&](const Coded* coded) { return coded->codes != varying[0]->codes; };
  if (std::ranges::any_of(varying, differs)) {
    for (Coded* coded : varying) *coded = coded->from_origin();
    if (std::ranges::any_of(varying, differs)) return false;
  }
  Patch patch(graph, kRule, node);
  patch.needs(node, Preservation::kRepresentation);
  const Coded result = {varying[0]->codes,
                        apply_to_tables(node, [&](size_t i) { return operands[i].table; })};
  patch.replace(node.output(), result.add_to(patch));
  return patch.apply();
}

bool restate_quantize(Graph& graph, Node& node) {
  if (!is_plain_quantize(node)) return false;
  Patch patch(graph, kRule, node);
  patch.needs(node, Preservation::kRepresentation);
  Value* codes = patch.add("linnet.Quantize", {node.inputs[0]},
                           {{"scale", static_cast<float>(node.inputs[1]->scalar().value_or(1))},
                            {"rounding", ops::to_attribute(rounding_of(node, unlimited()))}});
  patch.replace(node.output(), as_model_codes(patch, codes, node.output()->dtype));
  return patch.apply();
}

// A sum, a difference or a product of two tensors of codes, which is rounded to codes again.
bool restate_pair(Graph& graph, Node& node) {
  if (!node.is("Add") && !node.is("Sub") && !node.is("Mul")) return false;
  const std::optional<Linear> a = Linear::of(node.inputs[0]);
  const std::optional<Linear> b = Linear::of(node.inputs[1]);
  if (!a || !b) return false;
  const bool multiplies = node.is("Mul");
  const float b_scale = node.is("Sub") ? -b->affine.scale : b->affine.scale;
  // The second entry only follows the scaling, and its offset is the first one's again.
  Ending ending(node, {multiplies ? a->affine.scale * b_scale : a->affine.scale, b_scale});
  ending.extend();
  if (!ending.gives_codes()) return false;

  const auto a_zero = static_cast<float>(a->affine.zero);
  const auto b_zero = static_cast<float>(b->affine.zero);
  CodeArithmetic arithmetic = {multiplies,        a_zero,         b_zero, ending.scales[0],
                               ending.offsets[0], ending.rounding};
  if (!multiplies) {
    arithmetic.first = ending.scales[0];
    arithmetic.second = ending.scales[1];
    arithmetic.offset = static_cast<float>(arithmetic.offset - double{a_zero} * arithmetic.first -
                                           double{b_zero} * arithmetic.second);
  }
  Patch patch(graph, kRule, ending.last());
  patch.set_name(node.name);
  ending.replace(patch, patch.add(multiplies ? "linnet.IntegerMul" : "linnet.IntegerAdd",
                                  {a->coded.unsigned_codes(patch), b->coded.unsigned_codes(patch)},
                                  {{"arithmetic", ops::to_attribute(arithmetic)}}));
  return patch.apply();
}

bool restate_mean(Graph& graph, Node& node) {
  if (!node.is("ReduceMean") && !node.is("AveragePool")) return false;
  const std::optional<Linear> input = Linear::of(node.inputs[0]);
  if (!input) return false;
  Ending ending(node, {input->affine.scale});
  ending.extend();
  if (!ending.gives_codes()) return false;
  Patch patch(graph, kRule, ending.last());
  patch.set_name(node.name);
  Attributes attributes = node.attributes;
  attributes.set("input_zero", input->affine.zero);
  attributes.set("scale", ending.scales[0]);
  attributes.set("offset", ending.offsets[0]);
  attributes.set("rounding", ops::to_attribute(ending.rounding));
  const char* op = node.is("ReduceMean") ? "linnet.IntegerMean" : "linnet.IntegerAveragePool";
  ending.replace(patch, patch.add(op, {input->coded.unsigned_codes(patch)}, attributes));
  return patch.apply();
}

bool is_rising(const Tensor& table) {
  for (int64_t code = 1; code < ops::kCodeCount; ++code) {
    if (!(read_as<float>(table.dtype, table.data, code) >=
          read_as<float>(table.dtype, table.data, code - 1))) {
      return false;
    }
  }
  return true;
}

std::optional<int64_t> code_of_padding(const Node& pad, const Tensor& table) {
  const std::optional<double> fill = pad.has_input(1) ? pad.inputs[1]->scalar() : 0.0;
  for (int64_t code = 0; code < ops::kCodeCount; ++code) {
    if (fill == read_as<double>(table.dtype, table.data, code)) return code;
  }
  return std::nullopt;
}

bool is_looked_up(const Value* value) {
  return value->dtype != DType::kU8 && produced_by(value, kLookup) != nullptr;
}

bool move_codes(Graph& graph, Node& node) {
  if (!only_moves(node) || !is_looked_up(node.inputs[0])) return false;
  std::optional<Coded> coded = Coded::of(node.inputs[0]);
  if (!coded || (node.is("MaxPool") && !is_rising(coded->table))) return false;
  Patch patch(graph, kRule, node);
  patch.needs(node, Preservation::kRepresentation);
  Values inputs = node.inputs;
  inputs[0] = coded->codes;
  if (node.is("Pad") && node.attributes.text("mode", "constant") == "constant") {
    const std::optional<int64_t> fill = code_of_padding(node, coded->table);
    if (!fill) return false;
    inputs = {coded->codes, patch.scalar(DType::kU8, static_cast<double>(*fill))};
  }
  coded->codes = patch.add(node.op->name, inputs, node.attributes);
  patch.replace(node.output(), coded->add_to(patch));
  return patch.apply();
}

// The pointwise nodes that follow a value in single file. Empty unless they end by quantising it.
std::vector<Node*> way_to_codes(const Value* value) {
  std::vector<Node*> way;
  for (Node* next = only_reader(*value); next != nullptr; next = only_reader(*value)) {
    const auto is_simple = [&](const Value* input) { return input == value || is_scalar(input); };
    if (!works_on_tables(*next) || !std::ranges::all_of(next->inputs, is_simple) ||
        next->output()->shape != value->shape) {
      break;
    }
    way.push_back(next);
    if (is_plain_quantize(*next)) return way;
    value = next->output();
  }
  return {};
}

// Parts with different scales are brought to that of the result first.
bool join_codes(Graph& graph, Node& node) {
  if (!node.is("Concat")) return false;
  std::vector<Coded> parts;
  for (Value* input : node.inputs) {
    std::optional<Coded> coded = is_looked_up(input) ? Coded::of(input) : std::nullopt;
    if (!coded) return false;
    parts.push_back(std::move(*coded));
  }
  const bool are_alike =
      std::ranges::all_of(parts, [&](const Coded& part) { return part.has_table_of(parts[0]); });
  const std::vector<Node*> way = are_alike ? std::vector<Node*>() : way_to_codes(node.output());
  if (!are_alike && way.empty()) return false;

  Node& last = are_alike ? node : *way.back();
  Patch patch(graph, kRule, last);
  patch.set_name(node.name);
  patch.needs(node, Preservation::kRepresentation);
  Values inputs;
  for (Coded& part : parts) {
    for (const Node* step : way) {
      patch.needs(*step, Preservation::kRepresentation);
      part.table = apply_to_tables(*step, [&](size_t /*input*/) { return part.table; });
    }
    if (!are_alike) part = Coded::of(part.add_to(patch)).value_or(part);
    inputs.push_back(part.codes);
  }
  const Coded joined = {patch.add("Concat", inputs, node.attributes), parts[0].table};
  patch.replace(last.output(), joined.add_to(patch));
  return patch.apply();
}

// Whether its input follows from bytes by fixed steps. With dynamic quantisation it does not.
bool reads_codes(const Node& layer) {
  const Value* value = layer.inputs[0];
  while (value->dtype != DType::kU8 && value->dtype != DType::kI8) {
    const Node* step = value->producer;
    if (step == nullptr || step->inputs.empty()) return false;
    if (!works_on_tables(*step) && !only_moves(*step) && !step->is("Concat")) return false;
    value = step->inputs[0];
  }
  return true;
}

}  // namespace

void use_integers(Graph& graph) {
  const auto is_integer_layer = [](const Node* node) {
    return has_integer_weights(*node) && reads_codes(*node);
  };
  if (std::ranges::none_of(graph.nodes(), is_integer_layer)) return;
  simplify(graph);  // some quantisers round a tensor once for each of its readers
  for (Node* node : graph.nodes()) {
    for (const auto rule : {restate_contraction, tabulate, restate_quantize, restate_pair,
                            restate_mean, move_codes, join_codes}) {
      if (node->removed || rule(graph, *node)) break;
    }
  }
  graph.sweep();
}

}  // namespace linnet::passes
