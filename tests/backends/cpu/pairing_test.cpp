// Paired products run here whatever the processor, where its instruction set has them.
#include <gmock/gmock.h>

#include <cstdlib>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

class Pairing : public ::testing::Test {
 protected:
  void SetUp() override { setenv("LINNET_PAIRING", "1", 1); }
  void TearDown() override { unsetenv("LINNET_PAIRING"); }

  static std::string product_kernel() {
    return kernels::default_isa() >= kernels::Isa::kAvx2 ? "paired gemm" : "gemm";
  }
};

const std::vector<Sizes> kRows = {{{"m", 1}}, {{"m", 31}}, {{"m", 67}}};

Recipe dense(int64_t depth, int64_t columns) {
  return [=](TestGraph& g) {
    Value* product = g.op(
        "MatMul", {g.op("Relu", {g.input({g.size("m"), depth})}), g.weights({depth, columns})});
    g.output(g.op("Add",
                  {g.op("Add", {product, g.weights({columns})}), g.input({g.size("m"), columns})}));
  };
}

// From 1e-9 to 1e9, or so.
Value* magnitudes(TestGraph& g, const Shape& shape) { return g.op("Exp", {g.weights(shape, 7)}); }

TEST_F(Pairing, AnyDepthAndColumns) {
  for (const auto& [depth, columns] : {std::pair(64, 64), {101, 75}, {531, 70}}) {
    EXPECT_THAT(kernels_used(dense(depth, columns), kRows[2]), Contains(product_kernel()));
    expect_cpu_matches_reference(dense(depth, columns), kRows);
  }
  expect_cpu_matches_reference(dense(700, 64), {{{"m", 300}}});
}

TEST_F(Pairing, WindowsOfAnImage) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        g.output(g.op("Conv", {g.input({1, 35, g.size("m"), 9}), g.weights({130, 35, 3, 3})},
                      {{"strides", Dims{2, 2}}, {"pads", Dims{1, 1, 1, 1}}}));
      },
      {{{"m", 1}}, {{"m", 17}}});
}

// Each output is divided by its own scale, so that the small ones count as much as the large.
TEST_F(Pairing, RowsStepsAndColumnsOfVeryDifferentSizes) {
  const Recipe recipe = [](TestGraph& g) {
    Value* rows = magnitudes(g, {40, 1});
    Value* steps = magnitudes(g, {96, 1});
    Value* columns = magnitudes(g, {1, 80});
    Value* left = g.op("Div", {g.op("Mul", {g.input({40, 96}), rows}), g.op("Transpose", {steps})});
    Value* right = g.op("Mul", {g.op("Mul", {g.weights({96, 80}), steps}), columns});
    g.output(g.op("Div", {g.op("Div", {g.op("MatMul", {left, right}), rows}), columns}));
  };
  expect_cpu_matches_reference(recipe, {{}});
}

TEST_F(Pairing, RowsOfZerosAndRowsNearTheLimitsOfFloat) {
  for (const float size : {0.0F, 1e-25F, 1e25F}) {
    expect_cpu_matches_reference(
        [=](TestGraph& g) {
          Value* product = g.op(
              "MatMul", {g.op("Mul", {g.input({40, 64}), g.number(size)}), g.weights({64, 64})});
          g.output(g.op("Div", {product, g.number(size == 0 ? 1e-30F : size)}));
        },
        {{}});
  }
}

TEST_F(Pairing, SparesSparseWeightsAndNeedsTheOrderClass) {
  const Recipe filter_bank = [](TestGraph& g) {
    g.output(g.op("MatMul", {g.input({g.size("m"), 80}), g.op("Relu", {g.weights({80, 80})})}));
  };
  EXPECT_THAT(kernels_used(filter_bank, kRows[2]), Contains("gemm"));
  EXPECT_THAT(kernels_used(dense(64, 64), kRows[2], without("MatMul", Preservation::kOrder)),
              Not(Contains("paired gemm")));
}

TEST_F(Pairing, CanBeTurnedOff) {
  setenv("LINNET_PAIRING", "0", 1);
  EXPECT_THAT(kernels_used(dense(64, 64), kRows[2]), Contains("gemm"));
  expect_cpu_matches_reference(dense(700, 70), {{{"m", 300}}});
}

}  // namespace
}  // namespace linnet::testing
