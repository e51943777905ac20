// Every kind of layer on the double, against the reference backend.
#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "support/test_graph.h"
#include "with_double.h"

namespace linnet::testing {
namespace {

using ::testing::ElementsAre;
using Names = std::set<std::string>;

class Layers : public WithDouble {
 protected:
  // The kernels of the steps that do products, all of which must be NNAPI's.
  static Names check(const Recipe& recipe, const std::vector<Sizes>& runs = {{}}, int level = 29,
                     double tolerance = 2e-5) {
    Names kernels;
    const auto forced = backend({.is_forced = true}, level);
    for (const TraceEvent& event : expect_matches_reference(*forced, recipe, runs, tolerance)) {
      EXPECT_EQ(event.backend, event.flops > 0 ? "nnapi" : "cpu") << event.op;
      if (event.flops > 0) kernels.insert(event.kernel);
    }
    return kernels;
  }
};

Value* relu6(TestGraph& g, Value* x) { return g.op("Clip", {x, g.number(0), g.number(6)}); }

// Signals and images, forward and transposed, with every attribute drawn at random.
struct RandomConvolution {
  RandomConvolution(unsigned seed, bool allows_groups) {
    std::mt19937 random(seed);
    const auto draw = [&](int64_t low, int64_t high) {
      return low + static_cast<int64_t>(random() % (high - low + 1));
    };
    is_transposed = draw(0, 2) == 0;
    varies = draw(0, 1) == 0;
    has_bias = draw(0, 3) > 0;
    has_constant_weights = draw(0, 4) > 0;
    const int64_t groups = draw(1, 3);
    const int64_t inputs = groups > 1 && !allows_groups ? 1 : draw(1, 3);
    const int64_t outputs = draw(1, 3);
    input = {draw(1, 2), groups * inputs};
    weights = is_transposed ? Shape{groups * inputs, outputs} : Shape{groups * outputs, inputs};
    channels = groups * outputs;
    const int64_t rank = draw(1, 2);
    Dims strides;
    Dims dilations;
    Dims pads(2 * rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      input.push_back(draw(10, rank == 1 ? 90 : 24));
      weights.push_back(draw(1, 4));
      strides.emplace_back(draw(1, 3));
      dilations.emplace_back(draw(1, 3));
      pads[axis] = draw(0, 4);
      pads[rank + axis] = draw(0, 4);
    }
    attributes = {
        {"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  void operator()(TestGraph& g) const {
    Dims shape(input.begin(), input.end());
    for (size_t axis = 0; varies && axis < shape.size(); ++axis) {
      if (axis != 1) shape[axis] = g.size(std::to_string(axis));
    }
    Values inputs = {g.input(shape), has_constant_weights
                                         ? g.weights(weights)
                                         : g.input({weights.begin(), weights.end()})};
    if (has_bias) inputs.push_back(g.weights({channels}));
    g.output(g.op(is_transposed ? "ConvTranspose" : "Conv", inputs, attributes));
  }

  Sizes sizes() const {
    Sizes all;
    for (size_t axis = 0; axis < input.rank(); ++axis) all[std::to_string(axis)] = input[axis];
    return all;
  }

  bool is_transposed;
  bool varies;
  bool has_bias;
  bool has_constant_weights;
  Shape input;
  Shape weights;
  int64_t channels;
  Attributes attributes;
};

TEST_F(Layers, RandomConvolutions) {
  Names kernels;
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const RandomConvolution convolution(seed, /*allows_groups=*/true);
    kernels.merge(check(convolution, {convolution.sizes()}));
  }
  EXPECT_THAT(kernels, ElementsAre("conv_2d@double-npu", "depthwise_conv_2d@double-npu",
                                   "grouped_conv_2d@double-npu"));
}

TEST_F(Layers, RandomConvolutionsAtTheFirstLevel) {
  Names kernels;
  for (unsigned seed = 200; seed < 240; ++seed) {
    SCOPED_TRACE(seed);
    const RandomConvolution convolution(seed, /*allows_groups=*/false);
    kernels.merge(check(convolution, {convolution.sizes()}, 27));
  }
  EXPECT_THAT(kernels, ElementsAre("conv_2d", "depthwise_conv_2d"));
  EXPECT_EQ(logged("create event"), logged("compute "));
}

TEST_F(Layers, PaddingThatVariesOrLengthensTheOutput) {
  const auto recipe = [](TestGraph& g) {
    Value* x = g.input({1, 3, g.size("time")});
    g.output(g.op("Conv", {x, g.weights({4, 3, 4})},
                  {{"auto_pad", std::string("SAME_UPPER")}, {"strides", Dims{3}}}));
    g.output(g.op("ConvTranspose", {x, g.weights({3, 2, 2}), g.weights({2})},
                  {{"strides", Dims{4}}, {"output_padding", Dims{3}}}));
  };
  EXPECT_THAT(check(recipe, {{{"time", 1}}, {{"time", 20}}, {{"time", 4200}}}),
              ElementsAre("conv_2d@double-npu"));
}

TEST_F(Layers, BiasAndReluAreNnapis) {
  const auto recipe = [](TestGraph& g) {
    Value* image = g.input({1, 3, 9, 8});
    g.output(relu6(g, g.op("Conv", {image, g.weights({5, 3, 3, 3}, 2), g.weights({5})})));
    g.output(g.op("Relu", {g.op("Conv", {image, g.weights({2, 3, 1, 1})})}));
    Value* rows = g.input({g.size("rows"), 20});
    g.output(g.op("Relu", {g.op("Gemm", {rows, g.weights({7, 20}), g.weights({7})},
                                {{"transB", int64_t{1}}})}));
    g.output(relu6(g, g.op("MatMul", {rows, g.weights({20, 9}, 2)})));
  };
  EXPECT_THAT(check(recipe, {{{"rows", 0}}, {{"rows", 1}}, {{"rows", 27}}, {{"rows", 1100}}}),
              ElementsAre("conv_2d@double-npu", "fully_connected@double-npu"));
}

TEST_F(Layers, OtherPointwiseWorkIsTheCpus) {
  const auto recipe = [](TestGraph& g) {
    Value* signal = g.input({2, 6, g.size("time")});
    g.output(g.op("Add", {g.conv(g.op("LeakyRelu", {signal}), 6, 5, 2), signal}));
    Value* rows = g.input({6, 20});
    const auto layer = [&] { return g.op("MatMul", {rows, g.weights({20, 6}, 2)}); };
    g.output(g.op("Add", {layer(), g.weights({6, 1})}));  // by rows, so it is no bias
    g.output(g.op("Clip", {layer(), g.number(0), g.number(5)}));
    g.output(g.op("Tanh", {g.op("Relu", {g.op("Add", {g.weights({6}), layer()})})}));
    Value* read_twice = g.op("Add", {layer(), g.weights({6})});
    g.output(g.op("Sub", {g.op("Relu", {read_twice}), read_twice}));
  };
  EXPECT_THAT(check(recipe, {{{"time", 3}}, {{"time", 100}}}),
              ElementsAre("conv_2d@double-npu+cpu", "fully_connected@double-npu+cpu"));
}

TEST_F(Layers, LinearWithSeveralMatricesOfAnyFloatType) {
  const auto recipe = [](TestGraph& g) {
    Value* x = g.input({2, g.size("rows"), 12});
    Value* halves = g.op("Cast", {g.weights({5, 12})}, {{"to", onnx_code(DType::kF16)}});
    g.output(g.op("linnet.Linear", {x, halves, halves}));
    g.output(g.op("linnet.Linear", {x, g.weights({12, 4}), g.weights({12, 3}), g.weights({12, 2})},
                  {{"depth_first", int64_t{1}}}));
  };
  EXPECT_THAT(check(recipe, {{{"rows", 7}}}), ElementsAre("fully_connected@double-npu"));
}

TEST_F(Layers, ProductsOfViewsBatchesAndVectors) {
  const auto recipe = [](TestGraph& g) {
    const Dim n = g.size("n");
    Value* a = g.input({2, n, 3, 5});
    Value* heads = g.op("Transpose", {a}, {{"perm", Dims{0, 2, 1, 3}}});
    Value* scores = g.op("MatMul", {heads, g.op("Transpose", {a}, {{"perm", Dims{0, 2, 3, 1}}})});
    g.output(g.op("MatMul", {scores, g.input({3, n, 4})}));
    g.output(g.op("MatMul", {heads, g.weights({5, 6})}));
    g.output(g.op("MatMul", {a, g.weights({2, 1, 5, 2})}));
    g.output(g.op("MatMul", {g.input({n}), g.input({2, n, 3})}));
    g.output(g.op("MatMul", {a, g.weights({5})}));
  };
  EXPECT_THAT(check(recipe, {{{"n", 0}}, {{"n", 1}}, {{"n", 16}}, {{"n", 21}}}),
              ElementsAre("fully_connected@double-npu"));
}

TEST_F(Layers, Attention) {
  const auto recipe = [](TestGraph& g) {
    const auto heads = [&](const char* length, int64_t count, int64_t depth) {
      return g.op("Transpose", {g.input({2, g.size(length), count, depth})},
                  {{"perm", Dims{0, 2, 1, 3}}});
    };
    Values inputs = {heads("queries", 4, 8), heads("keys", 2, 8), heads("keys", 2, 5)};
    g.output(g.op("ScaledDotProductAttention", inputs,
                  {{"window", Dims{-6, -1}}, {"zero_masked_rows", int64_t{1}}}));
    Value* is_hidden = g.op("Less", {g.input({g.size("queries"), g.size("keys")}), g.number(0)});
    inputs.push_back(g.op("Where", {is_hidden, g.number(-INFINITY), g.number(0.5F)}));
    g.output(g.op("ScaledDotProductAttention", inputs, {{"scale", 0.25F}}));
  };
  EXPECT_THAT(check(recipe, {{{"queries", 9}, {"keys", 0}},
                             {{"queries", 9}, {"keys", 1}},
                             {{"queries", 18}, {"keys", 33}}}),
              ElementsAre("fully_connected@double-npu"));
}

TEST_F(Layers, AttentionOverACache) {
  for (const DType type : {DType::kF32, DType::kF16}) {
    const bool is_packed = type == DType::kF32;
    const auto recipe = [&](TestGraph& g) {
      const Dim length = g.size("length");
      const auto rows = [&](int64_t heads) { return g.input({1, length, heads * 8}); };
      // A copy, so that each run starts from the same cache.
      Value* cache =
          g.op("Cast", {g.op("Neg", {g.input({3, 2, 40, 8})})}, {{"to", onnx_code(type)}});
      Value* angles = g.input({length, 4});
      Attributes attributes = {
          {"past", g.input({g.size("past")})->shape}, {"scale", 0.3F}, {"slot", int64_t{1}}};
      if (!is_packed) attributes.set("window", int64_t{10});
      g.output(
          g.op("linnet.CachedAttention",
               {rows(is_packed ? 8 : 4), is_packed ? nullptr : rows(2),
                is_packed ? nullptr : rows(2), cache, g.op("Cos", {angles}), g.op("Sin", {angles})},
               attributes));
    };
    EXPECT_THAT(check(recipe,
                      {{{"past", 0}, {"length", 1}},
                       {{"past", 30}, {"length", 1}},
                       {{"past", 5}, {"length", 19}}},
                      29, is_packed ? 2e-5 : 5e-3),
                ElementsAre("fully_connected@double-npu"));
  }
}

}  // namespace
}  // namespace linnet::testing
