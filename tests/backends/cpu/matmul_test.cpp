#include <gmock/gmock.h>

#include "backends/cpu/cpu_backend.h"
#include "base/allocator.h"
#include "engine/compile.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

const std::vector<Sizes> kOddSizes = {
    {{"m", 1}, {"k", 1}, {"n", 1}},    {{"m", 13}, {"k", 17}, {"n", 3}},
    {{"m", 29}, {"k", 50}, {"n", 67}}, {{"m", 301}, {"k", 9}, {"n", 33}},
    {{"m", 4}, {"k", 0}, {"n", 5}},    {{"m", 0}, {"k", 3}, {"n", 5}}};

TEST(MatMul, FactorsThatAreBothInputs) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        g.output(g.op("MatMul", {g.input({2, 1, g.size("m"), g.size("k")}),
                                 g.input({3, g.size("k"), g.size("n")})}));
      },
      kOddSizes);
}

TEST(MatMul, ReadsTransposedAndSlicedFactorsInPlace) {
  const Recipe recipe = [](TestGraph& g) {
    Value* left =
        g.op("Transpose", {g.input({g.size("k"), 2, g.size("m")})}, {{"perm", Dims{1, 2, 0}}});
    Value* right =
        g.op("Transpose", {g.slice(g.input({g.size("n"), g.size("k")}), 0, 0, INT64_MAX, 2)});
    g.output(g.op("MatMul", {left, right}));
  };
  expect_cpu_matches_reference(recipe, kOddSizes);
  EXPECT_THAT(optimized_ops(recipe), ::testing::ElementsAre("MatMul"));
}

TEST(MatMul, ALongDepthIsSummedInParts) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* product = g.op("MatMul", {g.input({g.size("m"), 3701}), g.weights({3701, 19})});
        g.output(g.op("Relu", {g.op("Add", {product, g.input({g.size("m"), 19})})}));
      },
      {{{"m", 288}}});
}

TEST(MatMul, PackedWeightsWithBiasAndActivation) {
  for (const int64_t columns : {1, 4, 31, 130}) {
    expect_cpu_matches_reference(
        [=](TestGraph& g) {
          Value* product =
              g.op("MatMul", {g.input({2, g.size("m"), 77}), g.weights({77, columns})});
          g.output(g.op("Gelu", {g.op("Add", {product, g.weights({columns})})}));
        },
        {{{"m", 1}}, {{"m", 25}}, {{"m", 200}}});
  }
}

TEST(MatMul, BatchesBecomeRowsOnlyWhereTheStoreAllows) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* x = g.input({3, 5, g.size("m"), 9});
        g.output(g.op("MatMul", {x, g.weights({1, 1, 1, 9, 20})}));
        g.output(g.op("Add", {g.op("MatMul", {x, g.weights({9, 20})}), g.input({3, 1, 1, 20})}));
      },
      {{{"m", 1}}, {{"m", 7}}});
}

TEST(MatMul, AComparisonAfterItKeepsItsOwnType) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* product = g.op("MatMul", {g.input({g.size("m"), 5}), g.weights({5, 7})});
        g.output(g.op("Less", {product, g.number(0)}));
      },
      {{{"m", 9}}}, 0);
}

TEST(MatMul, TiedWeightsArePackedOnce) {
  constexpr int64_t kWidth = 256;
  const Recipe recipe = [](TestGraph& g) {
    Value* tied = g.weights({kWidth, kWidth}, 0.06F);
    Value* x = g.input({g.size("rows"), kWidth});
    for (int layer = 0; layer < 8; ++layer) x = g.op("Tanh", {g.op("MatMul", {x, tied})});
    g.output(x);
  };
  expect_cpu_matches_reference(recipe, {{{"rows", 3}}});

  TestGraph g;
  recipe(g);
  const auto counting = std::make_shared<CountingAllocator>(nullptr);
  const AllocatorScope scope(counting);
  const auto program =
      compile(std::move(g.graph()), *make_cpu_backend(kernels::supported_isas().back()));
  EXPECT_LT(counting->counter().statistics().bytes_in_use, 2 * kWidth * kWidth * sizeof(float));
}

TEST(MatMul, WeightsAreFreedAsTheyArePacked) {
  constexpr int64_t kWidth = 256;
  constexpr int64_t kLayers = 8;
  const auto counting = std::make_shared<CountingAllocator>(nullptr);
  const AllocatorScope scope(counting);
  TestGraph g;
  Value* x = g.input({g.size("rows"), kWidth});
  for (int layer = 0; layer < kLayers; ++layer) {
    x = g.op("Tanh", {g.op("MatMul", {x, g.weights({kWidth, kWidth})})});
  }
  g.output(x);
  const auto program =
      compile(std::move(g.graph()), *make_cpu_backend(kernels::supported_isas().back()));
  EXPECT_LT(counting->counter().statistics().peak_bytes,
            (kLayers + 2) * kWidth * kWidth * sizeof(float));
}

}  // namespace
}  // namespace linnet::testing
