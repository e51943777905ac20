#include <gmock/gmock.h>

#include <numbers>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

const std::vector<Sizes> kLengths = {{{"time", 1}}, {{"time", 23}}};

// The graph becomes these nodes, and still gives the same answers.
void expect_becomes(const Recipe& recipe, const std::vector<std::string>& ops) {
  EXPECT_EQ(optimized_ops(recipe), ops);
  expect_cpu_matches_reference(recipe, kLengths, 1e-4);
}

Value* signal(TestGraph& g) { return g.input({2, 8, g.size("time")}); }
Value* rows(TestGraph& g) { return g.input({g.size("time"), 8}); }

Value* reduce(TestGraph& g, std::string_view op, Value* x) {
  return g.op(op, {x}, {{"axes", Dims{-1}}});
}

Value* divided_by_rms(TestGraph& g, Value* x) {
  Value* variance = reduce(g, "ReduceMean", g.op("Pow", {x, g.number(2)}));
  return g.op("Div", {x, g.op("Sqrt", {g.op("Add", {variance, g.number(1e-3F)})})});
}

void spelled_layer_norm(TestGraph& g) {
  Value* x = rows(g);
  Value* normal = divided_by_rms(g, g.op("Sub", {x, reduce(g, "ReduceMean", x)}));
  g.output(g.op("Add", {g.op("Mul", {normal, g.weights({8})}), g.weights({8})}));
}

TEST(Layout, AnInstanceNormBetweenConvolutionsNeedsNoTranspose) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = g.conv(signal(g), 8, 3);
    g.output(g.conv(divided_by_rms(g, g.op("Sub", {x, reduce(g, "ReduceMean", x)})), 8, 3));
  };
  expect_becomes(recipe, {"Copy", "Conv", "linnet.Moments", "Sub+Mul", "Conv", "Copy"});
}

TEST(MergePadding, SkewsBetweenRelativeAndAbsolutePositionsAreOneNodeEach) {
  const auto pad = [](TestGraph& g, Value* x, const Dim& before, const Dim& after) {
    Dims pads(2 * x->rank(), 0);
    pads[x->rank() - 1] = before;
    pads.back() = after;
    return g.op("Pad", {x}, {{"pads", pads}});
  };
  const auto shaped = [](TestGraph& g, Value* x, const Dims& shape) {
    return g.op("Reshape", {x}, {{"shape", shape}});
  };
  expect_becomes(
      [&](TestGraph& g) {
        const Dim n = g.size("time");
        Value* x = pad(g, g.input({3, n, 9}), n - 5, n - 4);
        x = shaped(g, pad(g, shaped(g, x, {3, n * n * 2}), 0, n - 1), {3, n + 1, n * 2 - 1});
        x = g.op("Sigmoid", {g.slice(g.slice(x, 1, 0, n), 2, n - 1, INT64_MAX)});
        x = shaped(g, pad(g, x, 0, n - 1), {3, n * n * 2 - n});
        g.output(pad(g, shaped(g, pad(g, x, n, 0), {3, n, n * 2}), 4 - n, 5 - n));
      },
      {"PadChain", "Sigmoid", "PadChain"});
}

TEST(Simplify, ArithmeticOnRepeatedValuesAndNoOpsVanish) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = signal(g);
        Value* zeros = g.op("ConstantOfShape", {}, {{"shape", x->shape}});
        Value* same = g.op("Mul", {g.op("Add", {zeros, x}), g.op("Exp", {g.op("Neg", {zeros})})});
        g.output(g.op("Tanh", {g.slice(same, 2, 0, INT64_MAX)}));
        g.op("Sigmoid", {x});
      },
      {"Tanh"});
}

TEST(Simplify, EqualNodesMergeWithTheirSymbols) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = rows(g);
        const auto positions = [&] { return g.op("NonZero", {g.op("Less", {x, g.number(0)})}); };
        g.output(g.op("Add", {positions(), positions()}));
      },
      {"Less", "NonZero", "Add"});
}

TEST(Simplify, RandomNodesStayApart) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = rows(g);
        g.output(g.op("Sub", {g.op("RandomNormalLike", {x}), g.op("RandomNormalLike", {x})}));
      },
      {"RandomNormal", "RandomNormal", "Sub"});
}

TEST(Raise, TheIdioms) {
  expect_becomes(spelled_layer_norm, {"LayerNormalization"});
  const Recipe rms_norm = [](TestGraph& g) { g.output(divided_by_rms(g, rows(g))); };
  expect_becomes(rms_norm, {"RMSNormalization"});
  EXPECT_THAT(kernels_used(rms_norm, kLengths[1]), ElementsAre("normalize"));
  expect_becomes(
      [](TestGraph& g) {
        Value* x = rows(g);
        Value* weights = g.op("Exp", {g.op("Sub", {x, reduce(g, "ReduceMax", x)})});
        g.output(g.op("Div", {weights, reduce(g, "ReduceSum", weights)}));
      },
      {"Softmax"});
  for (const bool half_first : {false, true}) {
    expect_becomes(
        [=](TestGraph& g) {
          Value* x = rows(g);
          Value* erf = g.op("Erf", {g.op("Div", {x, g.number(std::numbers::sqrt2_v<float>)})});
          Value* gate = g.op("Add", {erf, g.number(1)});
          Value* half = g.number(0.5F);
          g.output(
              g.op("Mul", {g.op("Mul", {x, half_first ? half : gate}), half_first ? gate : half}));
        },
        {"Gelu"});
  }
}

TEST(Raise, AStepThatIsAlsoAnOutputIsStillRight) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = rows(g);
        Value* centered = g.op("Sub", {x, reduce(g, "ReduceMean", x)});
        g.output(centered);
        g.output(divided_by_rms(g, centered));
      },
      {"ReduceMean", "Sub", "LayerNormalization"});
}

TEST(FoldIntoWeights, PaddingScalesAndShifts) {
  expect_becomes(
      [](TestGraph& g) {
        Value* padded = g.op("Pad", {signal(g)}, {{"pads", Dims{0, 0, 2, 0, 0, 0}}});
        Value* y = g.op("Conv", {padded, g.weights({5, 8, 3})});
        g.output(g.op("Add", {g.op("Mul", {g.weights({5, 1}), y}), g.number(3)}));
      },
      {"Copy", "Conv", "Copy"});
}

TEST(FoldPadding, AProductSkipsItsFactorsZerosAtEveryLength) {
  const Recipe recipe = [](TestGraph& g) {
    const Dim extra = g.size("time") - 5;  // negative for short inputs, when it crops
    Value* x = rows(g);
    Value* table = g.op("Pad", {g.weights({9, 8})}, {{"pads", Dims{extra, 0, extra, 0}}});
    table = g.op("Unsqueeze", {table}, {{"axes", Dims{0}}});
    Value* scores = g.op("MatMul", {x, g.op("Transpose", {table}, {{"perm", Dims{0, 2, 1}}})});
    g.output(g.op("MatMul", {g.op("Sigmoid", {scores}), table}));
  };
  expect_becomes(recipe, {"MatMul", "Pad", "Sigmoid", "Pad", "MatMul"});
}

TEST(Layout, TransposesSinkUntilTheyCancel) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = g.conv(signal(g), 12, 3);
        Value* gated = g.op("Mul", {g.slice(x, 1, 0, 6), g.op("Sigmoid", {g.slice(x, 1, 6, 12)})});
        Value* joined = g.op("Concat", {gated, x}, {{"axis", int64_t{1}}});
        Value* by_channel = g.op("Softmax", {joined}, {{"axis", int64_t{1}}});
        g.output(g.op("Transpose", {g.conv(by_channel, 4, 1)}, {{"perm", Dims{0, 2, 1}}}));
      },
      {"Copy", "Conv", "Sigmoid+Mul", "Concat", "Softmax", "Conv"});
}

void residual_branches(TestGraph& g) {
  Value* x = g.conv(signal(g), 8, 1);
  Value* activated = g.op("LeakyRelu", {x});
  Value* first = g.op("Add", {g.conv(activated, 8, 3), x});
  Value* second = g.op("Add", {g.conv(activated, 8, 5), x});
  g.output(g.op("Relu", {g.op("Add", {first, second})}));
}

TEST(Fuse, EachCoreTakesItsOwnLoadAndResidual) {
  expect_becomes(residual_branches,
                 {"Copy", "Conv", "LeakyRelu+Conv+Add", "LeakyRelu+Conv+Add+Add+Relu", "Copy"});
}

TEST(Fuse, AValueWithAnotherReaderIsStored) {
  expect_becomes(
      [](TestGraph& g) {
        Value* product = g.op("MatMul", {rows(g), g.weights({8, 8})});
        Value* activated = g.op("Relu", {product});
        g.output(g.op("Tanh", {activated}));
        g.output(activated);
      },
      {"MatMul+Relu", "Tanh"});
}

Value* power(TestGraph& g, Value* x, float exponent) {
  return g.op("Pow", {x, g.number(exponent)});
}

TEST(Raise, GeluByTanh) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = g.op("Mul", {rows(g), g.number(4)});
        Value* sum = g.op("Add", {x, g.op("Mul", {power(g, x, 3), g.number(0.044715F)})});
        Value* gate = g.op("Tanh", {g.op("Mul", {sum, g.number(0.79788456F)})});
        g.output(g.op("Mul", {g.op("Mul", {x, g.number(0.5F)}), g.op("Add", {gate, g.number(1)})}));
      },
      {"Mul+Gelu"});
}

TEST(Raise, HardSwishWithItsDivisionAnywhere) {
  for (const bool divides_last : {false, true}) {
    expect_becomes(
        [&](TestGraph& g) {
          Value* x = g.op("Mul", {rows(g), g.number(8)});
          Value* low = g.op("Max", {g.op("Add", {x, g.number(3)}), g.number(0)});
          Value* ramp = g.op("Min", {low, g.number(6)});
          g.output(divides_last ? g.op("Div", {g.op("Mul", {x, ramp}), g.number(6)})
                                : g.op("Mul", {g.op("Mul", {ramp, g.number(1.0F / 6)}), x}));
        },
        {"Mul+HardSwish"});
  }
}

TEST(Raise, SmallPowersBecomeProductsAndRoots) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = g.op("Sigmoid", {rows(g)});
        g.output(g.op("Add", {power(g, x, 3), power(g, x, -0.5F)}));
      },
      {"Sigmoid+Mul+Mul+Reciprocal+Sqrt+Add"});
}

TEST(Raise, RmsNormByAReciprocal) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = rows(g);
        Value* root =
            g.op("Sqrt", {g.op("Add", {reduce(g, "ReduceMean", power(g, x, 2)), g.number(1e-6F)})});
        g.output(g.op("Mul", {g.weights({8}), g.op("Mul", {x, g.op("Reciprocal", {root})})}));
      },
      {"RMSNormalization"});
}

TEST(Raise, LogSoftmax) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = rows(g);
        Value* shifted = g.op("Sub", {x, reduce(g, "ReduceMax", x)});
        g.output(
            g.op("Sub", {shifted, g.op("Log", {reduce(g, "ReduceSum", g.op("Exp", {shifted}))})}));
      },
      {"LogSoftmax"});
}

void sigmoid_of_heads(TestGraph& g) {
  Value* x = rows(g);
  Value* first = g.op("MatMul", {x, g.weights({8, 6})});
  Value* second =
      g.op("Reshape", {g.op("MatMul", {x, g.weights({8, 12})})}, {{"shape", Dims{-1, 6}}});
  g.output(g.op("Sigmoid", {g.op("Concat", {first, second}, {{"axis", int64_t{0}}})}));
}

TEST(Hoist, AcrossConcatIntoWhatFeedsIt) {
  expect_becomes(sigmoid_of_heads, {"MatMul+Sigmoid", "MatMul+Sigmoid", "Concat"});
  EXPECT_THAT(optimized_ops(sigmoid_of_heads, without("Concat", Preservation::kRepresentation)),
              ElementsAre("MatMul", "MatMul", "Concat", "Sigmoid"));
}

TEST(Hoist, AcrossReshapes) {
  expect_becomes(
      [](TestGraph& g) {
        Value* x = g.input({2, g.size("time"), 8});
        Value* product =
            g.op("MatMul", {g.op("Reshape", {x}, {{"shape", Dims{-1, 8}}}), g.weights({8, 8})});
        Value* y = g.op("Add", {g.op("Reshape", {product}, {{"shape", x->shape}}), g.weights({8})});
        g.output(g.op("Add", {g.op("Mul", {y, g.op("Sigmoid", {y})}), x}));
      },
      {"MatMul+Add+Sigmoid+Mul+Add"});
}

TEST(Layout, PatchesBecomeTokensWithoutACopy) {
  expect_becomes(
      [](TestGraph& g) {
        Value* patches = g.op("Conv", {g.input({2, 3, g.size("time"), 8}), g.weights({5, 3, 1, 2})},
                              {{"strides", Dims{1, 2}}});
        g.output(g.op("Transpose", {g.op("Reshape", {patches}, {{"shape", Dims{2, 5, -1}}})},
                      {{"perm", Dims{0, 2, 1}}}));
      },
      {"Copy", "Conv"});
}

TEST(Profiles, TakingAClassAwayStopsItsRewrite) {
  EXPECT_THAT(optimized_ops(spelled_layer_norm, without("ReduceMean", Preservation::kOrder)),
              Not(Contains("LayerNormalization")));
  EXPECT_THAT(
      optimized_ops(residual_branches, without("LeakyRelu", Preservation::kRematerialization)),
      ElementsAre("Copy", "Conv", "LeakyRelu", "Conv+Add", "Conv+Add+Add+Relu", "Copy"));
  EXPECT_THAT(
      kernels_used(residual_branches, kLengths[1], without("Conv", Preservation::kRepresentation)),
      Contains("loop").Times(3));

  const Recipe wide = [](TestGraph& g) { g.output(g.conv(g.conv(signal(g), 2048, 3), 8, 3)); };
  EXPECT_THAT(kernels_used(wide, kLengths[1]), Contains("depth-first"));
  EXPECT_THAT(kernels_used(wide, kLengths[1], without("Conv", Preservation::kRematerialization)),
              Not(Contains("depth-first")));
}

}  // namespace
}  // namespace linnet::testing
