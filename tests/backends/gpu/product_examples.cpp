#include <cmath>

#include "backends/gpu/examples.h"

namespace linnet::testing {
namespace {

const std::vector<Sizes> kLengths = {{{"n", 1}}, {{"n", 37}}, {{"n", 150}}};

Value* convolve(TestGraph& g, std::string_view op, Value* x, const Shape& filter, int64_t outputs,
                const Attributes& attributes) {
  const int64_t depth = filter.elements() / outputs;
  const float deviation = 1 / std::sqrt(static_cast<float>(depth));
  return g.op(op, {x, g.weights(filter, deviation), g.weights({outputs})}, attributes);
}

Example linear(const std::string& storage, double tolerance) {
  const Recipe recipe = [storage](TestGraph& g) {
    const DType dtype = storage == "f16"    ? DType::kF16
                        : storage == "bf16" ? DType::kBF16
                                            : DType::kF32;
    const auto matrix = [&](int64_t columns) {
      return g.op("Cast", {g.weights({columns, 100})}, {{"to", onnx_code(dtype)}});
    };
    Value* sums = g.op("linnet.Linear", {g.input({1, g.size("n"), 100}), matrix(45), matrix(27)},
                       {{"storage", storage}});
    g.output(g.op("Add", {sums, g.input({g.size("n"), 72})}));
  };
  return {"linear_" + storage, {"matmul"}, recipe, {kLengths[0], kLengths[1]}, tolerance};
}

void residual_block(TestGraph& g) {
  Value* x = g.conv(g.input({2, 6, g.size("n")}), 40, 5);
  Value* y = g.conv(g.op("LeakyRelu", {x}, {{"alpha", 0.1F}}), 40, 3, 4);
  g.output(g.op("Tanh", {g.conv(g.op("Add", {x, y}), 1, 7)}));
}

void upsampling(TestGraph& g) {
  Value* x = convolve(g, "ConvTranspose", g.input({1, 12, g.size("n")}), {12, 8, 8}, 8,
                      {{"strides", Dims{4}}, {"pads", Dims{2, 2}}});
  g.output(convolve(g, "ConvTranspose", x, {8, 5, 5}, 5,
                    {{"strides", Dims{3}}, {"pads", Dims{4, 0}}, {"output_padding", Dims{2}}}));
}

void image_layers(TestGraph& g) {
  Value* x = convolve(g, "Conv", g.input({2, 3, 21, 18}), {32, 3, 5, 3}, 32,
                      {{"strides", Dims{2, 1}}, {"pads", Dims{2, 1, 1, 0}}});
  x = convolve(g, "Conv", g.op("Relu", {x}), {32, 1, 3, 3}, 32,
               {{"group", int64_t{32}}, {"pads", Dims{1, 1, 1, 1}}, {"strides", Dims{1, 2}}});
  x = convolve(g, "Conv", x, {18, 16, 3, 3}, 18,
               {{"group", int64_t{2}}, {"dilations", Dims{2, 1}}});
  g.output(convolve(g, "ConvTranspose", x, {18, 4, 3, 2}, 4,
                    {{"strides", Dims{2, 2}}, {"pads", Dims{1, 0, 0, 1}}}));
}

// Few positions and a great depth, which a large GPU splits among its groups.
void deep_convolution(TestGraph& g) {
  Value* x = g.input({1, 512, 3, 3});
  g.output(
      g.op("Relu", {convolve(g, "Conv", x, {70, 512, 3, 3}, 70, {{"pads", Dims{1, 1, 1, 1}}})}));
}

void unusual_convolutions(TestGraph& g) {
  g.output(g.op("Conv", {g.input({1, 4, 5, 6, 7}), g.input({6, 2, 2, 3, 2})},
                {{"group", int64_t{2}}, {"pads", Dims{1, 0, 1, 0, 1, 1}}}));
  g.output(convolve(g, "ConvTranspose", g.input({2, 4, 9}), {4, 3, 3}, 6,
                    {{"group", int64_t{2}}, {"strides", Dims{2}}, {"dilations", Dims{3}}}));
}

void batched_products(TestGraph& g) {
  const Dim n = g.size("n");
  Value* keys = g.op("Transpose", {g.input({n, 3, 8})}, {{"perm", Dims{1, 2, 0}}});
  Value* scores = g.op("MatMul", {g.input({2, 1, 5, 8}), keys});
  g.output(scores);
  g.output(g.op("MatMul", {scores, g.input({3, n, 36})}));
  g.output(g.op("MatMul", {g.input({n}), g.input({2, n, 3})}));
}

Value* heads(TestGraph& g, const std::string& length, int64_t count, int64_t size) {
  return g.op("Transpose", {g.input({2, g.size(length), count, size})},
              {{"perm", Dims{0, 2, 1, 3}}});
}

const std::vector<Sizes> kAttended = {{{"queries", 1}, {"keys", 300}},
                                      {{"queries", 9}, {"keys", 0}},
                                      {{"queries", 75}, {"keys", 140}}};

void masked_attention(TestGraph& g) {
  Value* is_hidden = g.op("Less", {g.input({g.size("queries"), g.size("keys")}), g.number(0)});
  Value* mask = g.op("Where", {is_hidden, g.number(-INFINITY), g.number(0.5F)});
  g.output(
      g.op("ScaledDotProductAttention",
           {heads(g, "queries", 4, 16), heads(g, "keys", 2, 16), heads(g, "keys", 2, 24), mask},
           {{"scale", 0.25F}}));
}

void windowed_attention(TestGraph& g) {
  g.output(g.op("ScaledDotProductAttention",
                {heads(g, "queries", 4, 10), heads(g, "keys", 4, 10), heads(g, "keys", 4, 7)},
                {{"window", Dims{-20, -2}}, {"zero_masked_rows", int64_t{1}}}));
}

Example cached_attention(DType cache_type) {
  const Recipe recipe = [cache_type](TestGraph& g) {
    const bool is_packed = cache_type == DType::kF32;
    const Dim length = g.size("length");
    const Dim past = g.input({g.size("past"), 1})->shape[0];
    const auto rows = [&](int64_t count) { return g.input({1, length, count * 16}); };
    // A copy, so that each run starts from the same cache.
    Value* cache = g.op("Cast", {g.op("Neg", {g.input({3, 2, g.size("capacity"), 16})})},
                        {{"to", onnx_code(cache_type)}});
    Value* angles = g.input({length, 8});
    Attributes attributes = {{"past", Dims{past}}, {"scale", 0.2F}, {"slot", int64_t{1}}};
    if (!is_packed) attributes.set("window", int64_t{40});
    g.output(
        g.op("linnet.CachedAttention",
             {rows(is_packed ? 10 : 6), is_packed ? nullptr : rows(2),
              is_packed ? nullptr : rows(2), cache, g.op("Cos", {angles}), g.op("Sin", {angles})},
             attributes));
  };
  return {"cached_attention_" + std::string(name_of(cache_type)),
          {"attention"},
          recipe,
          {{{"past", 0}, {"length", 1}, {"capacity", 4}},
           {{"past", 300}, {"length", 1}, {"capacity", 310}},
           {{"past", 60}, {"length", 100}, {"capacity", 170}}},
          cache_type == DType::kF16 ? 5e-3 : 2e-5};
}

}  // namespace

// The worst of many roundings is about five of their deviations: 0.6% in int8, and 8% in int4.
std::vector<Example> product_examples() {
  return {
      linear("f32", 2e-5),
      linear("f16", 2e-5),
      linear("bf16", 2e-5),
      linear("int8", 0.03),
      linear("int4", 0.4),
      {"residual_block", {"convolution"}, residual_block, kLengths},
      {"upsampling", {"transposed_convolution"}, upsampling, kLengths},
      {"image_layers", {"convolution", "depthwise"}, image_layers},
      {"deep_convolution", {"convolution"}, deep_convolution},
      {"unusual_convolutions", {"direct_convolution"}, unusual_convolutions},
      {"batched_products", {"matmul"}, batched_products, {{{"n", 0}}, {{"n", 1}}, {{"n", 70}}}},
      {"masked_attention", {"attention (1", "attention (8"}, masked_attention, kAttended},
      {"windowed_attention", {"attention"}, windowed_attention, kAttended},
      cached_attention(DType::kF32),
      cached_attention(DType::kF16),
  };
}

}  // namespace linnet::testing
