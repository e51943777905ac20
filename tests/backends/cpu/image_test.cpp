#include <gmock/gmock.h>

#include "backends/cpu/cpu_backend.h"
#include "engine/compile.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const std::vector<Sizes> kImages = {{{"batch", 1}, {"height", 7}, {"width", 7}},
                                    {{"batch", 2}, {"height", 13}, {"width", 18}},
                                    {{"batch", 1}, {"height", 9}, {"width", 5}}};

Value* image(TestGraph& g, int64_t channels) {
  return g.input({g.size("batch"), channels, g.size("height"), g.size("width")});
}

struct Filter {
  int64_t channels = 0;
  int64_t columns = 0;
  Dims taps = {3, 3};
  Dims strides = {1, 1};
  Dims pads = {1, 1, 1, 1};
  Dims dilations = {1, 1};
  int64_t groups = 1;

  Attributes attributes() const {
    return {{"strides", strides}, {"pads", pads}, {"dilations", dilations}, {"group", groups}};
  }

  Value* apply(TestGraph& g, Value* x) const {
    const Shape shape = {columns, channels / groups, taps[0].evaluate({}), taps[1].evaluate({})};
    return g.op("Conv", {x, g.weights(shape, 0.1F), g.weights({columns})}, attributes());
  }

  Recipe alone() const {
    return [*this](TestGraph& g) { g.output(apply(g, image(g, channels))); };
  }
};

Filter pointwise(int64_t channels, int64_t columns) {
  return {channels, columns, {1, 1}, {1, 1}, {0, 0, 0, 0}};
}

Filter depthwise(int64_t channels, int64_t taps, int64_t stride) {
  return {channels, channels, {taps, taps}, {stride, stride}, Dims(4, taps / 2), {1, 1}, channels};
}

Value* relu6(TestGraph& g, Value* x) { return g.op("Clip", {x, g.number(0), g.number(6)}); }

TEST(ImageConvolution, Direct) {
  for (const Filter& filter :
       std::vector<Filter>{pointwise(5, 3),
                           pointwise(300, 41),
                           {3, 20, {7, 7}, {2, 2}, {3, 3, 3, 3}},
                           {6, 17, {1, 5}, {1, 3}, {0, 4, 2, 1}},
                           {4, 8, {2, 2}, {2, 2}, {0, 0, 0, 0}},
                           {10, 9, {3, 2}, {2, 1}, {2, 0, 3, 5}, {2, 3}},
                           {12, 30, {3, 3}, {2, 2}, {1, 1, 1, 1}, {1, 1}, 3},
                           {5, 10, {3, 3}, {1, 1}, {1, 1, 1, 1}, {1, 1}, 5},
                           {4, 6, {3, 3}, {1, 1}, {12, 12, 12, 12}, {12, 12}},
                           {4, 6, {3, 1}, {2, 1}, {20, 0, 9, 0}, {6, 1}},
                           {24, 24, {3, 3}, {2, 2}, {1, 1, 1, 1}, {1, 1}, 6},
                           {2, 2, {1, 1}, {1, 1}, {3, 3, 3, 3}}}) {
    EXPECT_THAT(kernels_used(filter.alone(), kImages[1]), Contains("direct"));
    expect_cpu_matches_reference(filter.alone(), kImages);
  }
}

TEST(ImageConvolution, RowsWiderThanABlock) {
  expect_cpu_matches_reference(Filter{3, 5, {3, 3}, {1, 2}}.alone(),
                               {{{"batch", 1}, {"height", 3}, {"width", 701}}});
}

TEST(ImageConvolution, Winograd) {
  std::vector<Sizes> sizes = kImages;
  sizes.push_back({{"batch", 1}, {"height", 3}, {"width", 3}});
  sizes.push_back({{"batch", 1}, {"height", 22}, {"width", 51}});
  for (const Filter& filter :
       std::vector<Filter>{{32, 32},
                           {44, 27, {3, 3}, {1, 1}, {0, 2, 1, 0}},
                           {40, 48, {3, 3}, {1, 1}, {1, 1, 1, 1}, {1, 1}, 2}}) {
    EXPECT_THAT(kernels_used(filter.alone(), sizes.back()), Contains(HasSubstr("winograd")));
    expect_cpu_matches_reference(filter.alone(), sizes);
  }
}

TEST(ImageConvolution, DirectWithWeightsPackedForWinograd) {
  const Sizes tiny = {{"batch", 6}, {"height", 1}, {"width", 1}};
  const Recipe recipe = Filter{36, 64}.alone();
  EXPECT_THAT(kernels_used(recipe, tiny), Contains("direct"));
  expect_cpu_matches_reference(recipe, {tiny});
}

TEST(ImageConvolution, WinogradNeedsTheOrderClass) {
  EXPECT_THAT(
      kernels_used(Filter{32, 32}.alone(), kImages[1], without("Conv", Preservation::kOrder)),
      Contains("direct"));
}

TEST(ImageConvolution, WeightsThatAreAnInput) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        g.output(g.op("Conv", {image(g, 8), g.input({12, 8, 3, 3}), g.input({12})}));
      },
      kImages);
}

TEST(ImageConvolution, Depthwise) {
  for (const Filter& filter :
       std::vector<Filter>{depthwise(16, 3, 1),
                           depthwise(37, 3, 2),
                           depthwise(20, 5, 1),
                           depthwise(16, 5, 2),
                           depthwise(19, 7, 1),
                           {17, 17, {2, 4}, {1, 3}, {2, 0, 1, 5}, {3, 2}, 17}}) {
    EXPECT_THAT(kernels_used(filter.alone(), kImages[1]), Contains("depthwise"));
    expect_cpu_matches_reference(filter.alone(), kImages);
  }
}

TEST(ImageConvolution, TransposedRunsByPhases) {
  for (const Filter& filter : std::vector<Filter>{{8, 6, {2, 2}, {2, 2}, {0, 0, 0, 0}},
                                                  {8, 6, {4, 4}, {2, 2}},
                                                  {6, 4, {3, 5}, {2, 3}, {1, 4, 0, 2}, {1, 1}, 2},
                                                  {3, 2, {1, 2}, {3, 3}, {0, 0, 0, 0}}}) {
    const Recipe recipe = [&](TestGraph& g) {
      const Shape shape = {filter.channels, filter.columns / filter.groups,
                           filter.taps[0].evaluate({}), filter.taps[1].evaluate({})};
      Attributes attributes = filter.attributes();
      attributes.set("output_padding", Dims{1, 0});
      g.output(g.op("ConvTranspose",
                    {image(g, filter.channels), g.weights(shape), g.weights({filter.columns})},
                    attributes));
    };
    EXPECT_THAT(kernels_used(recipe, kImages[1]), Not(Contains("loop")));
    expect_cpu_matches_reference(recipe, kImages);
  }
}

TEST(ImageConvolution, TakesBatchNormResidualsAndActivations) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = image(g, 16);
    Value* variance = g.op("Exp", {g.weights({16})});
    Value* y = g.op("BatchNormalization", {Filter{16, 16}.apply(g, x), g.weights({16}),
                                           g.weights({16}), g.weights({16}), variance});
    y = depthwise(16, 3, 1).apply(g, relu6(g, y));
    y = pointwise(16, 16).apply(g, g.op("Mul", {y, g.op("Sigmoid", {y})}));
    g.output(g.op("Relu", {g.op("Add", {g.op("Add", {y, x}), x})}));
  };
  EXPECT_THAT(optimized_ops(recipe),
              ElementsAre("Copy", "Conv+Max+Min", "Conv+Sigmoid+Mul", "Conv+Add+Add+Relu", "Copy"));
  expect_cpu_matches_reference(recipe, kImages);
}

// None of these steps from one row of pixels to the next as the output does.
TEST(ImageConvolution, OperandsThatAreBroadcastOrCropped) {
  for (const Filter& filter : {Filter{16, 16}, pointwise(16, 16)}) {
    expect_cpu_matches_reference(
        [&](TestGraph& g) {
          Value* x = image(g, 16);
          Value* wider = Filter{16, 16, {1, 1}, {1, 1}, {0, 0, 0, 2}}.apply(g, x);
          for (Value* operand :
               {g.op("ReduceMean", {x}, {{"axes", Dims{2}}}),
                g.op("ReduceMean", {x}, {{"axes", Dims{3}}}), g.slice(wider, 3, 2, INT64_MAX)}) {
            g.output(g.op("Relu", {g.op("Add", {filter.apply(g, x), operand})}));
          }
        },
        kImages);
  }
}

int64_t chained_convolutions(const Recipe& recipe, const OpSet& ops) {
  TestGraph g(ops);
  recipe(g);
  optimize(g.graph(), *make_cpu_backend(kernels::default_isa()), Tiling::kOn);
  return std::ranges::count_if(g.graph().nodes(), [](const Node* node) {
    return node->chain != 0 && node->attributes.has("group");
  });
}

TEST(ImageChains, DepthwiseFeedsPointwiseWithoutBeingStored) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = pointwise(3, 8).apply(g, image(g, 3));
    Value* y = relu6(g, depthwise(32, 3, 1).apply(g, relu6(g, pointwise(8, 32).apply(g, x))));
    y = g.op("Add", {pointwise(32, 8).apply(g, y), x});
    y = depthwise(16, 5, 2).apply(g, Filter{8, 16, {3, 3}, {2, 1}}.apply(g, y));
    g.output(g.op("MaxPool", {y}, {{"kernel_shape", Dims{2, 2}}}));
  };
  const std::vector<Sizes> sizes = {kImages[0], {{"batch", 2}, {"height", 61}, {"width", 23}}};
  EXPECT_EQ(chained_convolutions(recipe, standard_ops()), 6);
  EXPECT_LE(chained_convolutions(recipe, without("Conv", Preservation::kRematerialization)), 1);
  expect_cpu_matches_reference(recipe, sizes);
}

TEST(Volumes, RunAsImages) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = g.input({g.size("batch"), 4, g.size("height"), 6, g.size("width")});
    Attributes window = {{"kernel_shape", Dims{3, 2, 3}},
                         {"strides", Dims{2, 1, 2}},
                         {"pads", Dims{1, 0, 1, 2, 1, 0}},
                         {"dilations", Dims{2, 1, 1}}};
    g.output(g.op("Relu", {g.op("Conv", {x, g.weights({9, 4, 3, 2, 3}), g.weights({9})}, window)}));
    window.set("ceil_mode", int64_t{1});
    g.output(g.op("MaxPool", {x}, window));
    g.output(g.op("AveragePool", {x}, window));
  };
  EXPECT_THAT(kernels_used(recipe, kImages[1]), Contains("direct").Times(3));
  EXPECT_THAT(kernels_used(recipe, kImages[1]), Contains("pool").Times(4));
  expect_cpu_matches_reference(recipe, kImages);
}

TEST(Pooling, ImagesAndSignals) {
  for (const std::string_view op : {"MaxPool", "AveragePool"}) {
    for (int64_t variant = 0; variant < 4; ++variant) {
      const Recipe recipe = [&](TestGraph& g) {
        Attributes attributes = {{"kernel_shape", Dims{3, 2}},
                                 {"strides", Dims{2, 3}},
                                 {"pads", Dims{1, 0, 2, 1}},
                                 {"dilations", Dims{1, 1 + variant % 2}},
                                 {"ceil_mode", variant % 2}};
        if (op == "AveragePool") attributes.set("count_include_pad", variant / 2);
        g.output(g.op("Tanh", {g.op(op, {image(g, variant < 2 ? 3 : 70)}, attributes)}));
        g.output(g.op(op, {g.input({2, 5, g.size("width")})},
                      {{"kernel_shape", Dims{3}}, {"pads", Dims{variant % 3, 1}}}));
      };
      EXPECT_THAT(kernels_used(recipe, kImages[1]), Contains("pool").Times(2));
      expect_cpu_matches_reference(recipe, kImages);
    }
  }
}

}  // namespace
}  // namespace linnet::testing
