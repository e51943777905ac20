#include <gmock/gmock.h>

#include "ir/coded_elements.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;
using ::testing::StartsWith;

// Random weights, of whose blocks of 16 columns about `kept` are not zero.
Value* pruned(TestGraph& g, const Shape& shape, size_t axis, double kept = 0.1) {
  std::mt19937 random(shape.elements());
  const Tensor weights = random_tensor(shape, random, 0.3F);
  const MatrixLayout layout = MatrixLayout::along(shape, axis);
  std::bernoulli_distribution keeps(kept);
  for (int64_t step = 0; step < layout.depth(); ++step) {
    bool is_kept = false;
    for (int64_t column = 0; column < layout.columns; ++column) {
      if (column % 16 == 0) is_kept = keeps(random);
      const int64_t row = step / layout.inner * layout.columns + column;
      if (!is_kept) weights.as<float>()[row * layout.inner + step % layout.inner] = 0;
    }
  }
  return g.graph().add_constant(Constant(weights));
}

void expect_sparse_and_right(const Recipe& recipe, const std::vector<Sizes>& runs) {
  EXPECT_THAT(kernels_used(recipe, runs[0]), Contains(StartsWith("sparse")));
  expect_cpu_matches_reference(recipe, runs);
}

const std::vector<Sizes> kRows = {{{"batch", 1}, {"rows", 1}},
                                  {{"batch", 3}, {"rows", 2}},
                                  {{"batch", 2}, {"rows", 17}},
                                  {{"batch", 1}, {"rows", 107}}};

// With a bias, a residual and an activation for the registers, and more for the finished block.
Recipe product(int64_t depth, int64_t columns, double kept) {
  return [=](TestGraph& g) {
    Value* x = g.input({g.size("batch"), g.size("rows"), depth});
    Value* sums = g.op("MatMul", {x, pruned(g, {depth, columns}, 1, kept)});
    sums = g.op("Add",
                {g.op("Add", {sums, g.weights({columns})}), g.input({g.size("rows"), columns})});
    g.output(g.op("Sqrt", {g.op("Add", {g.op("Relu", {sums}), g.number(1)})}));
  };
}

TEST(Sparse, MatrixProducts) {
  expect_sparse_and_right(product(64, 48, 0.2), kRows);
  expect_sparse_and_right(product(531, 37, 0.2), kRows);
  expect_sparse_and_right(product(19, 1061, 0.3), kRows);
  expect_sparse_and_right(product(64, 48, 0), kRows);
}

TEST(Sparse, JoinedMatricesOfALinear) {
  expect_sparse_and_right(
      [](TestGraph& g) {
        Value* x = g.input({g.size("batch"), g.size("rows"), 300});
        Value* halves = g.op("Cast", {pruned(g, {21, 300}, 0)}, {{"to", onnx_code(DType::kBF16)}});
        Value* sums = g.op("linnet.Linear", {x, pruned(g, {64, 300}, 0), halves});
        g.output(g.op("Gelu", {sums}));
      },
      kRows);
}

TEST(Sparse, IsUsedOnlyWhereItIsFaster) {
  EXPECT_THAT(kernels_used(product(128, 128, 0.85), kRows[0]), Not(Contains(StartsWith("sparse"))));
  const Recipe nibbles = [](TestGraph& g) {
    g.output(g.op("linnet.Linear", {g.input({g.size("rows"), 128}), pruned(g, {128, 128}, 0, 0.3)},
                  {{"storage", std::string("int4")}}));
  };
  EXPECT_THAT(kernels_used(nibbles, {{"rows", 1}}), Contains(StartsWith("int4")));
}

TEST(Sparse, ConvolutionsOfSignals) {
  for (const auto& [taps, stride, dilation] :
       {std::tuple<int64_t, int64_t, int64_t>{1, 1, 1}, {3, 1, 5}, {5, 2, 1}}) {
    const Attributes attributes = {{"strides", Dims{stride}},
                                   {"dilations", Dims{dilation}},
                                   {"pads", Dims{(taps - 1) * dilation, 1}}};
    const Shape shape = {70, 90, taps};
    expect_sparse_and_right(
        [&](TestGraph& g) {
          Value* x = g.op("LeakyRelu", {g.input({g.size("batch"), 90, g.size("rows")})});
          g.output(
              g.op("Tanh", {g.op("Conv", {x, pruned(g, shape, 0), g.weights({70})}, attributes)}));
        },
        kRows);
  }
}

TEST(Sparse, ConvolutionsOfImages) {
  const std::vector<Sizes> images = {{{"batch", 1}, {"height", 3}, {"width", 1}},
                                     {{"batch", 2}, {"height", 13}, {"width", 11}}};
  for (const auto& [taps, stride] : {std::pair<int64_t, int64_t>{1, 1}, {1, 2}, {3, 1}, {3, 2}}) {
    const Attributes attributes = {{"strides", Dims(2, stride)}, {"pads", Dims(4, taps / 2)}};
    const Shape shape = {70, 35, taps, taps};
    expect_sparse_and_right(
        [&](TestGraph& g) {
          Value* x = g.input({g.size("batch"), 35, g.size("height"), g.size("width")});
          Value* sums = g.op("Conv", {x, pruned(g, shape, 0)}, attributes);
          Value* other = g.op("Conv", {x, g.weights(shape)}, attributes);
          g.output(g.op("Abs", {g.op("Add", {other, sums})}));
        },
        images);
  }
}

TEST(Sparse, ConvolutionsInAChain) {
  expect_sparse_and_right(
      [](TestGraph& g) {
        Value* x = g.input({1, 64, g.size("rows")});
        Value* y = g.op("Conv", {x, pruned(g, {64, 64, 3}, 0)}, {{"pads", Dims{1, 1}}});
        y = g.op("Conv", {g.op("Relu", {y}), pruned(g, {64, 64, 1}, 0)});
        g.output(g.conv(g.op("Add", {x, y}), 4, 3));
      },
      {{{"rows", 900}}, {{"rows", 2}}});
}

}  // namespace
}  // namespace linnet::testing
