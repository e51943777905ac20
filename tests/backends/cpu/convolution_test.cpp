#include <gmock/gmock.h>

#include <cmath>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;

using ::testing::StartsWith;

// Toom-Cook's worst element is about ten times as far off as its typical one.
constexpr double kToomCookTolerance = 1e-4;

std::vector<Sizes> lengths(std::initializer_list<int64_t> values) {
  std::vector<Sizes> runs;
  for (const int64_t length : values) runs.push_back({{"batch", 1 + length % 2}, {"time", length}});
  return runs;
}

Recipe plain_convolution(int64_t channels, int64_t columns, int64_t taps, int64_t dilation) {
  return [=](TestGraph& g) {
    g.output(g.conv(g.input({g.size("batch"), channels, g.size("time")}), columns, taps, dilation));
  };
}

TEST(Convolution, EveryKernelSizeAndDilationOnOddSizes) {
  for (const int64_t taps : {1, 2, 3, 4, 5, 7, 8, 9, 11, 17}) {
    for (const int64_t dilation : {1, 3}) {
      expect_cpu_matches_reference(plain_convolution(19, 37, taps, dilation),
                                   lengths({1, 2, 13, 150}), kToomCookTolerance);
    }
  }
}

TEST(Convolution, LargeFiltersChooseTheirTilesByLength) {
  const Recipe recipe = plain_convolution(200, 136, 5, 1);
  expect_cpu_matches_reference(recipe, lengths({1, 8, 12, 22, 32, 100}), kToomCookTolerance);
  EXPECT_THAT(kernels_used(recipe, {{"batch", 1}, {"time", 2}}), Contains("direct"));
  EXPECT_THAT(kernels_used(recipe, {{"batch", 1}, {"time", 400}}),
              Contains(StartsWith("toom-cook")));
  expect_cpu_matches_reference(plain_convolution(130, 100, 11, 2), lengths({60}),
                               kToomCookTolerance);
}

TEST(Convolution, LongFiltersGoByFourierTransform) {
  // The first keeps its transformed weights, and the others transform them in each run.
  for (const auto& [channels, columns, taps, dilation] :
       {std::array{32, 32, 11, 1}, {70, 83, 11, 3}, {66, 40, 12, 1}, {48, 70, 23, 2}}) {
    const Recipe recipe = [=](TestGraph& g) {
      Value* x = g.input({g.size("batch"), channels, g.size("time")});
      Value* residual = g.input({g.size("batch"), columns, g.size("time")});
      const Attributes same = {{"dilations", Dims{dilation}},
                               {"pads", Dims{(taps - 1) * dilation - 2, 2}}};
      for (Value* source : {x, g.op("LeakyRelu", {x})}) {
        Value* y = g.op("Conv",
                        {source, g.weights({columns, channels, taps}), g.weights({columns})}, same);
        g.output(g.op("Add", {y, g.op("Neg", {residual})}));
      }
    };
    expect_cpu_matches_reference(recipe, lengths({2, 23, 500}), kToomCookTolerance);
    EXPECT_THAT(kernels_used(recipe, lengths({500})[0]), Contains(StartsWith("fourier")));
  }
}

TEST(Convolution, FewColumnsAndFewChannels) {
  for (const int64_t columns : {1, 2, 3, 5}) {
    expect_cpu_matches_reference(plain_convolution(33, columns, 7, 2), lengths({1, 9, 131}),
                                 kToomCookTolerance);
  }
  expect_cpu_matches_reference(plain_convolution(1, 40, 3, 1), lengths({1, 50}),
                               kToomCookTolerance);
}

TEST(Convolution, LongWindowsOverRawAudioAndBack) {
  for (const int64_t channels : {1, 3}) {
    const Recipe recipe = [=](TestGraph& g) {
      const Attributes frames = {{"strides", Dims{12}}, {"pads", Dims{30, 30}}};
      Value* audio = g.op("LeakyRelu", {g.input({g.size("batch"), channels, g.size("time")})});
      Value* spectrum = g.op("Conv", {audio, g.weights({35, channels, 61})}, frames);
      g.output(g.op("ConvTranspose", {spectrum, g.weights({35, channels, 61})}, frames));
    };
    expect_cpu_matches_reference(recipe, lengths({1, 40, 333}), kToomCookTolerance);
  }
}

TEST(Convolution, PaddingThatDependsOnTheLength) {
  const Recipe recipe = [](TestGraph& g) {
    g.output(g.op("Conv", {g.input({g.size("batch"), 9, g.size("time")}), g.weights({20, 9, 6})},
                  {{"strides", Dims{4}}, {"auto_pad", std::string("SAME_LOWER")}}));
  };
  expect_cpu_matches_reference(recipe, lengths({1, 2, 3, 4, 41}));
  EXPECT_THAT(kernels_used(recipe, lengths({41})[0]), Contains("direct"));
}

TEST(Convolution, DilationsBeyondABlock) {
  for (const int64_t dilation : {27, 128, 300}) {
    expect_cpu_matches_reference(plain_convolution(8, 24, 3, dilation), lengths({5, 700}),
                                 kToomCookTolerance);
  }
}

struct Settings {
  bool transposed;
  int64_t groups;
  int64_t channels;
  int64_t columns;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  Dims pads;
  bool constant_weights;

  void operator()(TestGraph& g) const {
    Value* x = g.input({g.size("batch"), groups * channels, g.size("time")});
    const Shape shape = transposed ? Shape{groups * channels, columns, taps}
                                   : Shape{groups * columns, channels, taps};
    Value* weights =
        constant_weights ? g.weights(shape) : g.input(Dims(shape.begin(), shape.end()));
    Values inputs = {g.op("LeakyRelu", {x}, {{"alpha", 0.2F}}), weights};
    if (taps % 2 == 0) inputs.push_back(g.weights({groups * columns}));
    Attributes attributes = {{"group", groups},
                             {"strides", Dims{stride}},
                             {"dilations", Dims{dilation}},
                             {"pads", pads}};
    if (transposed) attributes.set("output_padding", Dims{(stride - 1) / 2});
    g.output(g.op("Tanh", {g.op(transposed ? "ConvTranspose" : "Conv", inputs, attributes)}));
  }
};

TEST(Convolution, RandomStridesGroupsAndPadding) {
  std::mt19937 random(7);
  const auto pick = [&](std::initializer_list<int64_t> options) {
    return options.begin()[random() % options.size()];
  };
  for (int trial = 0; trial < 60; ++trial) {
    const Settings settings = {.transposed = trial % 2 == 1,
                               .groups = pick({1, 1, 2, 19}),
                               .channels = pick({1, 1, 5, 17}),
                               .columns = pick({1, 1, 6, 33}),
                               .taps = pick({1, 2, 3, 4, 8}),
                               .stride = pick({1, 2, 3, 4}),
                               .dilation = pick({1, 1, 2}),
                               .pads = {pick({0, 1, 5}), pick({0, 2})},
                               .constant_weights = trial % 5 != 0};
    expect_cpu_matches_reference(settings, lengths({15, 44}), 2 * kToomCookTolerance);
  }
}

TEST(Convolution, StoresResidualsMasksAndActivations) {
  for (const int64_t taps : {1, 5}) {
    const Recipe recipe = [=](TestGraph& g) {
      Value* x = g.input({g.size("batch"), 21, g.size("time")});
      Value* mask = g.input({g.size("batch"), 1, g.size("time")});
      Value* first = g.conv(x, 21, 1);
      Value* second = g.op("Relu", {g.op("Mul", {g.conv(first, 21, taps), mask})});
      Value* sum = g.op("Add", {g.op("Add", {g.conv(second, 21, taps), first}), second});
      Value* third = g.op("LeakyRelu", {g.op("Div", {sum, g.number(3)})}, {{"alpha", 1.5F}});
      Value* fourth = g.conv(third, 21, taps);
      g.output(g.op("Sub", {first, g.op("Mul", {fourth, g.op("Sigmoid", {fourth})})}));
    };
    expect_cpu_matches_reference(recipe, lengths({1, 7, 90}), kToomCookTolerance);
  }
}

TEST(Convolution, WhatDecidesASizeUsesOnlySmallTiles) {
  const auto recipe = [](bool decides_size) -> Recipe {
    return [=](TestGraph& g) {
      Value* y = g.conv(g.input({1, 32, g.size("time")}), 32, 5);
      g.output(decides_size ? g.op("NonZero", {g.op("Ceil", {y})}) : y);
    };
  };
  EXPECT_THAT(kernels_used(recipe(false), {{"time", 200}}), Contains("toom-cook F(8,5)"));
  EXPECT_THAT(kernels_used(recipe(true), {{"time", 200}}),
              AnyOf(Contains("direct"), Contains("toom-cook F(2,5)")));
}

TEST(Convolution, FastAlgorithmsNeedTheOrderClass) {
  OpSet ops = standard_ops();
  for (OpDef& op : ops.all()) op.profile.preservation_classes.remove(Preservation::kOrder);
  EXPECT_THAT(kernels_used(plain_convolution(32, 32, 7, 1), {{"batch", 1}, {"time", 200}}, ops),
              Contains("direct"));
}

}  // namespace
}  // namespace linnet::testing
