#include <gmock/gmock.h>

#include <cmath>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::ElementsAre;

const std::vector<Sizes> kOddSizes = {{{"rows", 1}, {"columns", 1}},
                                      {{"rows", 3}, {"columns", 17}},
                                      {{"rows", 67}, {"columns", 5}},
                                      {{"rows", 32}, {"columns", 48}},
                                      {{"rows", 19}, {"columns", 1031}}};

Value* matrix(TestGraph& g) { return g.input({g.size("rows"), g.size("columns")}); }

TEST(Pointwise, EachOperatorHasAKernelThatAgrees) {
  const auto check = [](const Recipe& recipe) {
    expect_cpu_matches_reference(recipe, kOddSizes);
    EXPECT_THAT(kernels_used(recipe, kOddSizes[1]), ElementsAre("pointwise"));
  };
  for (const char* op :
       {"Abs",        "Ceil", "Cos",     "Elu",      "HardSigmoid", "HardSwish", "Log",
        "Sin",        "Erf",  "Exp",     "Floor",    "Gelu",        "LeakyRelu", "Neg",
        "Reciprocal", "Relu", "Sigmoid", "Softplus", "Sqrt",        "Tanh"}) {
    check([=](TestGraph& g) { g.output(g.op(op, {matrix(g)})); });
  }
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu", "Less", "LessOrEqual",
                         "Greater", "GreaterOrEqual", "Equal"}) {
    check([=](TestGraph& g) {
      // Square roots of negative numbers bring NaN, and whole numbers bring ties.
      Value* left = g.op("Floor", {g.op("Sqrt", {matrix(g)})});
      g.output(g.op(op, {left, g.op("Ceil", {matrix(g)})}));
    });
  }
  check([](TestGraph& g) { g.output(g.op("Pow", {matrix(g), g.number(2)})); });
}

TEST(Pointwise, TruthValuesInAndOutOfRegions) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = matrix(g);
        Value* positive = g.op("Greater", {g.input({g.size("rows"), 1}), g.number(0)});
        Value* whole = g.op("Cast", {g.op("Floor", {x})}, {{"to", onnx_code(DType::kBool)}});
        Value* either = g.op("Or", {g.op("And", {whole, positive}), g.op("Not", {whole})});
        g.output(g.op("Where", {either, x, g.number(-7)}));
        g.output(g.op("Cast", {either}, {{"to", onnx_code(DType::kF32)}}));
        g.output(g.op("Transpose", {either}));
      },
      kOddSizes, 0);
}

TEST(Pointwise, SizesThatBroadcastOnlyInSomeRuns) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        g.output(g.op("Sub", {g.input({g.size("a"), 3}), g.input({g.size("b"), g.size("c")})}));
      },
      {{{"a", 5}, {"b", 5}, {"c", 3}},
       {{"a", 1}, {"b", 5}, {"c", 1}},
       {{"a", 5}, {"b", 1}, {"c", 3}},
       {{"a", 0}, {"b", 1}, {"c", 1}}});
}

TEST(Pointwise, TransposesAndReversals) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = g.input({2, g.size("rows"), g.size("columns")});
        for (const Dims& order : {Dims{0, 2, 1}, Dims{2, 1, 0}, Dims{1, 0, 2}}) {
          g.output(g.op("Transpose", {x}, {{"perm", order}}));
        }
        g.output(g.op("Add", {g.slice(x, 2, -1, INT64_MIN, -1), x}));
        g.output(g.slice(x, 1, 1, INT64_MAX, 3));
      },
      kOddSizes);
}

TEST(Pointwise, ExpressionsLongerThanOneRegion) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = matrix(g);
        for (int step = 0; step < 40; ++step) {
          Value* condition = g.op("Less", {g.input({g.size("columns")}), g.number(-1)});
          x = g.op("Where", {condition, g.input({g.size("rows"), 1}), x});
        }
        g.output(x);
      },
      kOddSizes, 0);
}

TEST(RowReduction, SoftmaxAndNormalizations) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = g.input({2, g.size("rows"), g.size("columns")});
    Value* scale = g.input({g.size("columns")});
    g.output(g.op("Mul", {g.op("Softmax", {x}), scale}));
    g.output(g.op("Gelu", {g.op("LayerNormalization", {x, scale, g.input({g.size("columns")})})}));
    g.output(g.op("LayerNormalization", {x, scale}));
    g.output(g.op("RMSNormalization", {x, scale}));
  };
  expect_cpu_matches_reference(recipe, kOddSizes);
  EXPECT_THAT(kernels_used(recipe, kOddSizes[1]),
              ElementsAre("softmax", "normalize", "normalize", "normalize"));
}

TEST(RowReduction, SoftmaxOfHugeAndMaskedValues) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = matrix(g);
        Value* hidden = g.op("Less", {x, g.number(-0.5F)});
        Value* huge = g.op("Mul", {g.op("Floor", {x}), g.number(4096)});
        g.output(g.op("Softmax", {g.op("Where", {hidden, g.number(-INFINITY), huge})}));
      },
      kOddSizes);
}

TEST(Noise, IsTheReferenceNoise) {
  const Recipe recipe = [](TestGraph& g) {
    g.output(g.op("RandomNormalLike", {matrix(g)}, {{"mean", 1.0F}, {"scale", 2.0F}}));
  };
  expect_cpu_matches_reference(recipe, kOddSizes);
  EXPECT_THAT(kernels_used(recipe, kOddSizes[1]), ElementsAre("noise"));
}

}  // namespace
}  // namespace linnet::testing
