#include <algorithm>

#include "backends/gpu/examples.h"

namespace linnet::testing {
namespace {

const std::vector<Sizes> kLengths = {{{"n", 3}}, {{"n", 1100}}};

Value* whole(TestGraph& g, Value* floats) {
  return g.op("Cast", {floats}, {{"to", onnx_code(DType::kI64)}});
}

void functions(TestGraph& g) {
  Value* x = g.op("Mul", {g.input({2000}), g.number(4)});
  for (const char* op : {"Ceil", "Cos", "Elu", "Erf", "Floor", "Gelu", "HardSigmoid", "HardSwish",
                         "Round", "Sigmoid", "Sign", "Softplus", "Tanh"}) {
    g.output(g.op(op, {x}));
  }
  g.output(g.op("Gelu", {x}, {{"approximate", std::string("tanh")}}));
  g.output(g.op("Sin", {g.op("Mul", {x, g.number(4)})}));
  g.output(g.op("Cos", {g.op("Mul", {x, g.number(131072)})}));
  g.output(g.op("Pow", {x, g.number(3)}));
  g.output(g.op("Atan", {x}));
}

// NaN and the infinities must come through.
void special_values(TestGraph& g) {
  Value* x = g.input({40, 3});
  Value* roots = g.op("Sqrt", {x});
  g.output(g.op("Max", {roots, g.input({3})}));
  g.output(g.op("IsNaN", {roots}));
  g.output(g.op("Relu", {roots}));
  g.output(g.op("Atan", {roots}));
  g.output(g.op("Tanh", {g.op("Div", {x, g.op("Mul", {x, g.input({40, 1})})})}));
  g.output(g.op("Log", {g.op("Relu", {x})}));
  g.output(g.op("ReduceMax", {roots}, {{"axes", Dims{1}}}));
}

void views(TestGraph& g) {
  Value* x = g.input({3, g.size("n"), 8});
  Value* reversed = g.slice(x, 2, 7, -9, -1);
  g.output(g.op("Where", {g.op("Less", {x, g.input({3, 1, 1})}), reversed, g.weights({8})}));
  g.output(g.op("Transpose", {g.slice(x, 2, 1, 8, 3)}, {{"perm", Dims{2, 0, 1}}}));
}

void pools(TestGraph& g) {
  for (const int64_t channels : {8, 3}) {
    Value* x = g.op("Conv", {g.input({2, 2, 9, 10}), g.weights({channels, 2, 1, 1})});
    const Attributes window = {{"kernel_shape", Dims{3, 2}},
                               {"strides", Dims{2, 3}},
                               {"pads", Dims{1, 1, 0, 1}},
                               {"ceil_mode", int64_t{1}}};
    Attributes counting = window;
    counting.set("count_include_pad", channels % 2);
    g.output(g.op("MaxPool", {x}, window));
    g.output(g.op("AveragePool", {x}, counting));
  }
}

void reductions(TestGraph& g) {
  Value* x = g.input({3, g.size("n"), 20});
  g.output(g.op("ReduceMean", {x}, {{"axes", Dims{1}}}));
  g.output(g.op("ReduceL2", {x}, {{"axes", Dims{0, 2}}}));
  g.output(g.op("ReduceMin", {x}, {{"axes", Dims{0}}}));
  g.output(g.op("ReduceSumSquare", {x}));
  g.output(g.op("LogSoftmax", {x}, {{"axis", int64_t{1}}}));
}

void normalizations(TestGraph& g) {
  Value* x = g.op("Add", {g.input({2, 6, g.size("n")}), g.number(5)});
  g.output(g.op("Softmax", {x}));
  g.output(g.op("GroupNormalization", {x, g.weights({6}), g.weights({6})},
                {{"num_groups", int64_t{2}}}));
  Value* rows = g.input({g.size("n"), 200});
  g.output(g.op("Relu", {g.op("LayerNormalization", {rows, g.weights({200}), g.weights({200})})}));
  g.output(g.op("RMSNormalization", {rows, g.weights({200})}));
  Value* signal = g.conv(x, 8, 3);
  g.output(g.conv(g.op("InstanceNormalization", {signal, g.weights({8}), g.weights({8})}), 4, 3));
}

void movement(TestGraph& g) {
  Value* x = g.input({2, g.size("n"), 5});
  Values parts = {x, g.weights({2, 3, 5})};
  for (int index = 0; index < 17; ++index) parts.push_back(g.input({2, index % 3, 5}));
  g.output(g.op("Concat", parts, {{"axis", int64_t{1}}}));
  for (const char* mode : {"constant", "edge", "reflect", "wrap"})
    g.output(g.op("Pad", {x}, {{"pads", Dims{0, 7, -1, 1, 2, 6}}, {"mode", std::string(mode)}}));
  Value* indices = whole(g, g.op("Mul", {g.op("Tanh", {g.input({4, 2})}), g.number(2.5F)}));
  g.output(g.op("Gather", {x, indices}, {{"axis", int64_t{1}}}));
}

// As a text encoder turns relative positions into absolute ones.
void skewing(TestGraph& g) {
  const Dim n = g.size("n");
  Value* x = g.op("Pad", {g.input({2, n, n * 2 - 1})}, {{"pads", Dims{0, 0, 0, 0, 0, 1}}});
  x = g.op("Pad", {g.op("Reshape", {x}, {{"shape", Dims{2, n * n * 2}}})},
           {{"pads", Dims{0, 0, 0, n - 1}}});
  g.output(g.op("Reshape", {x}, {{"shape", Dims{2, n + 1, n * 2 - 1}}}));
}

void resizing(TestGraph& g) {
  Value* x = g.input({1, 3, 7, 6});
  for (const char* mode : {"nearest", "linear", "cubic"})
    g.output(g.op("Resize", {x}, {{"sizes", Dims{1, 3, 16, 4}}, {"mode", std::string(mode)}}));
}

void noise(TestGraph& g) { g.output(g.op("RandomNormalLike", {g.input({g.size("n"), 3})})); }

}  // namespace

std::vector<Example> other_examples() {
  return {
      {"functions", {"pointwise"}, functions, {{}}, 5e-5},
      {"special_values", {"pointwise"}, special_values},
      {"views", {"pointwise"}, views, kLengths},
      {"pools", {"pool"}, pools},
      {"reductions", {"reduce (streaming)", "reduce (block)", "softmax"}, reductions, kLengths},
      {"normalizations", {"softmax", "normalize"}, normalizations, kLengths, 1e-4},
      {"movement", {"concat", "pad", "gather"}, movement, kLengths},
      {"skewing", {"pad_chain"}, skewing, {{{"n", 1}}, {{"n", 12}}}},
      {"resizing", {"resize"}, resizing},
      {"noise", {"noise"}, noise, kLengths},
  };
}

std::vector<Example> all_examples() {
  std::vector<Example> all = product_examples();
  std::ranges::move(other_examples(), std::back_inserter(all));
  return all;
}

}  // namespace linnet::testing
