#include <gmock/gmock.h>

#include <limits>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

Value* channels_first(TestGraph& g, Value* x) {
  return g.op("Transpose", {x}, {{"perm", Dims{0, 3, 1, 2}}});
}

Value* channels_last(TestGraph& g, Value* x) {
  return g.op("Transpose", {x}, {{"perm", Dims{0, 2, 3, 1}}});
}

Value* floats(TestGraph& g, const std::vector<float>& values) {
  return g.graph().add_constant(Constant(Tensor::floats({std::ssize(values)}, values)));
}

Value* three_axes(TestGraph& g) { return g.input({g.size("a"), g.size("b"), g.size("c")}); }

const std::vector<Sizes> kThreeAxes = {
    {{"a", 1}, {"b", 1}, {"c", 1}},   {{"a", 3}, {"b", 49}, {"c", 83}},
    {{"a", 2}, {"b", 300}, {"c", 5}}, {{"a", 2}, {"b", 3}, {"c", 4500}},
    {{"a", 70}, {"b", 9}, {"c", 1}},  {{"a", 2}, {"b", 0}, {"c", 3}}};

TEST(Reduce, AlongAnyAxes) {
  for (const std::string_view op : {"ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2",
                                    "ReduceSumSquare", "ReduceMax", "ReduceMin"}) {
    const Recipe recipe = [=](TestGraph& g) {
      Value* x = three_axes(g);
      for (const Dims& axes : {Dims{0}, Dims{1}, Dims{2}, Dims{0, 2}, Dims{1, 2}, Dims{0, 1, 2}}) {
        g.output(g.op(op, {x}, {{"axes", axes}}));
      }
    };
    expect_cpu_matches_reference(recipe, kThreeAxes);
    EXPECT_THAT(kernels_used(recipe, kThreeAxes[1]), ::testing::Each("reduce")) << op;
  }
}

TEST(Reduce, ALongSumOfPositiveNumbersStaysAccurate) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = g.op("Add", {g.input({300'000, 2}), g.number(100)});
        g.output(g.op("ReduceMean", {x}, {{"axes", Dims{0}}}));
        g.output(g.op("ReduceMean", {x}));
      },
      {{}}, 1e-6);
}

TEST(Reduce, ExtremesKeepNaN) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = three_axes(g);
        Value* rare = g.op("Greater", {x, g.number(2.5F)});
        x = g.op("Where", {rare, g.number(std::numeric_limits<float>::quiet_NaN()), x});
        for (const std::string_view op : {"ReduceMax", "ReduceMin"}) {
          for (const int64_t axis : {1, 2}) g.output(g.op(op, {x}, {{"axes", Dims{axis}}}));
        }
      },
      {kThreeAxes[1]}, 0);
}

TEST(ArgMax, AndArgMinWithTiesAndNaN) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = three_axes(g);
    Value* rare = g.op("Greater", {x, g.number(3)});
    Value* whole = g.op("Floor", {x});
    x = g.op("Where", {rare, g.number(std::numeric_limits<float>::quiet_NaN()), whole});
    for (const std::string_view op : {"ArgMax", "ArgMin"}) {
      for (const int64_t axis : {0, 1, 2}) {
        g.output(g.op(op, {x}, {{"axis", axis}}));
        g.output(g.op(op, {x}, {{"axis", axis}, {"select_last_index", int64_t{1}}}));
      }
    }
  };
  expect_cpu_matches_reference(recipe, {kThreeAxes.begin(), kThreeAxes.end() - 1}, 0);
  EXPECT_THAT(kernels_used(recipe, kThreeAxes[1]), Contains("reduce and find"));
}

TEST(Softmax, AndItsLogarithmAlongAnyAxis) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = g.op("Add", {three_axes(g), g.number(100)});
        for (const std::string_view op : {"Softmax", "LogSoftmax"}) {
          for (const int64_t axis : {0, 1, 2}) g.output(g.op(op, {x}, {{"axis", axis}}));
        }
      },
      kThreeAxes);
}

const std::vector<Sizes> kImages = {
    {{"h", 1}, {"w", 1}}, {{"h", 7}, {"w", 10}}, {{"h", 67}, {"w", 71}}};

TEST(GroupNormalization, InBothLayoutsWithAnActivationAfterIt) {
  for (const int64_t channels : {6, 84}) {
    const Recipe recipe = [=](TestGraph& g) {
      const Dim h = g.size("h");
      const Dim w = g.size("w");
      const auto parameter = [&] { return g.weights({channels}); };
      Value* first = g.input({2, channels, h, w});
      Value* last = g.input({2, h, w, channels});
      g.output(g.op("InstanceNormalization", {first, parameter(), parameter()}));
      Value* grouped = g.op("GroupNormalization", {first, parameter(), parameter()},
                            {{"num_groups", int64_t{3}}});
      g.output(g.op("Relu", {g.op("Mul", {grouped, g.weights({channels, 1, 1})})}));
      for (const int64_t groups : {int64_t{2}, channels}) {
        g.output(g.op("com.microsoft.GroupNorm", {last, parameter(), parameter()},
                      {{"groups", groups}, {"activation", int64_t{1}}}));
      }
    };
    expect_cpu_matches_reference(recipe, kImages);
    EXPECT_THAT(kernels_used(recipe, kImages[1]), ::testing::Each("group normalize"));
  }
}

TEST(GroupNormalization, ALargeMeanDoesNotSwampTheVariance) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = g.op("Add", {g.input({1, 4, 90, 90}), g.number(1000)});
        g.output(g.op("InstanceNormalization", {x, g.weights({4}), g.weights({4})}));
      },
      {{}}, 3e-4);
}

std::vector<Attributes> resize_modes() {
  return {{{"mode", "nearest"}},
          {{"mode", "linear"}},
          {{"mode", "cubic"}, {"coordinate_transformation_mode", "align_corners"}},
          {{"mode", "linear"}, {"antialias", int64_t{1}}}};
}

TEST(Resize, ImagesInBothLayouts) {
  for (const Attributes& mode : resize_modes()) {
    expect_cpu_matches_reference(
        [&](TestGraph& g) {
          const Dim h = g.size("h");
          const Dim w = g.size("w");
          for (Value* x : {g.input({2, 3, h, w}), channels_first(g, g.input({2, h, w, 3})),
                           channels_first(g, g.input({1, h, w, 69}))}) {
            for (Value* scales : {floats(g, {1, 1, 2, 1.5F}), floats(g, {1, 1, 0.3F, 0.7F})}) {
              g.output(g.op("Resize", {x, nullptr, scales}, mode));
            }
          }
        },
        {{{"h", 1}, {"w", 1}}, {{"h", 7}, {"w", 10}}, {{"h", 29}, {"w", 35}}});
  }
}

TEST(Resize, AnySetOfAxes) {
  const std::vector<std::vector<float>> all_scales = {{2, 1, 1},       {1, 0.5F, 1},  {1, 1, 3},
                                                      {1.5F, 1, 0.5F}, {2, 0.75F, 2}, {1, 1, 1}};
  for (const Attributes& mode : resize_modes()) {
    expect_cpu_matches_reference(
        [&](TestGraph& g) {
          Value* x = three_axes(g);
          for (const std::vector<float>& scales : all_scales) {
            g.output(g.op("Resize", {x, nullptr, floats(g, scales)}, mode));
          }
        },
        {kThreeAxes[1], kThreeAxes[2], kThreeAxes[5]});
  }
}

TEST(Resize, KeepsTheChannelsLastAndTheSizesSymbolic) {
  const Recipe recipe = [](TestGraph& g) {
    Value* coarse = channels_first(g, g.input({1, g.size("h"), g.size("w"), 8}));
    Value* fine = g.op("Resize", {coarse, nullptr, floats(g, {1, 1, 2, 2})});
    g.output(channels_last(g, fine));
    EXPECT_EQ(fine->shape, (Dims{1, 8, g.size("h") * 2, g.size("w") * 2}));
  };
  EXPECT_THAT(kernels_used(recipe, kImages[1]), ElementsAre("resize"));
}

TEST(GridSample, EveryModeWithPointsOutsideTheImage) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    const Recipe recipe = [=](TestGraph& g) {
      Value* x = g.input({2, 3, g.size("h"), 5});
      Value* grid = g.input({2, 9, g.size("w"), 2});
      for (const char* padding : {"zeros", "border", "reflection"}) {
        g.output(g.op("GridSample", {x, grid}, {{"mode", mode}, {"padding_mode", padding}}));
      }
    };
    expect_cpu_matches_reference(recipe, kImages);
    expect_cpu_matches_reference(recipe, {{{"h", 0}, {"w", 2}}}, 0);
    EXPECT_THAT(kernels_used(recipe, kImages[1]), ::testing::Each("grid sample"));
  }
}

TEST(GridSample, LinesAndVolumes) {
  const Recipe recipe = [](TestGraph& g) {
    g.output(g.op("GridSample", {g.input({2, 3, 9}), g.input({2, 140, 1})}, {{"mode", "cubic"}}));
    g.output(g.op("GridSample", {g.input({2, 3, 4, 5, 6}), g.input({2, 5, 6, 7, 3})}));
  };
  expect_cpu_matches_reference(recipe, {{}});
  EXPECT_THAT(kernels_used(recipe, {}), ::testing::Each("grid sample"));
}

TEST(Concat, AlongAnyAxisWithEmptyParts) {
  for (const int64_t axis : {0, 1, 2}) {
    const Recipe recipe = [=](TestGraph& g) {
      Value* x = three_axes(g);
      Dims shape = x->shape;
      Values parts = {x};
      for (const int64_t size : {1, 0, 19}) {
        shape[axis] = size;
        parts.push_back(g.input(shape));
      }
      g.output(g.op("Concat", parts, {{"axis", axis}}));
    };
    expect_cpu_matches_reference(recipe, kThreeAxes, 0);
    EXPECT_THAT(kernels_used(recipe, kThreeAxes[1]), Contains("concat"));
  }
}

TEST(Gather, AlongAnyAxis) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = three_axes(g);
    Value* indices = g.graph().add_constant(Constant(Tensor::integers({5}, {1, -1, 0, 0, -2})));
    for (const int64_t axis : {0, 1, 2}) g.output(g.op("Gather", {x, indices}, {{"axis", axis}}));
  };
  expect_cpu_matches_reference(recipe, {kThreeAxes[1], kThreeAxes[2], kThreeAxes[3]}, 0);
  EXPECT_THAT(kernels_used(recipe, kThreeAxes[1]), Contains("gather"));
}

}  // namespace
}  // namespace linnet::testing
