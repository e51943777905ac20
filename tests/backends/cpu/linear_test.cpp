#include <gmock/gmock.h>

#include <cmath>

#include "base/convert.h"
#include "kernels/compact/compact.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

namespace compact = kernels::compact;

Value* stored(TestGraph& g, const Shape& shape, DType dtype, float deviation = 0.3F) {
  return g.op("Cast", {g.weights(shape, deviation)}, {{"to", onnx_code(dtype)}});
}

// With a residual and an activation, which its kernel must apply at the right places.
Recipe layer(int64_t depth, int64_t columns, DType dtype, const Attributes& attributes) {
  return [=](TestGraph& g) {
    const bool depth_first = attributes.integer("depth_first", 0) != 0;
    Value* weights = stored(g, depth_first ? Shape{depth, columns} : Shape{columns, depth}, dtype);
    Value* x = g.input({g.size("batch"), g.size("rows"), depth});
    Value* sums = g.op("Add", {g.op("linnet.Linear", {x, weights}, attributes),
                               g.input({g.size("rows"), columns})});
    g.output(g.op("Abs", {sums}));
  };
}

const std::vector<Sizes> kRows = {
    {{"batch", 1}, {"rows", 1}}, {{"batch", 2}, {"rows", 23}}, {{"batch", 1}, {"rows", 61}}};

TEST(Linear, WeightsInTheirOwnTypeAreExact) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    for (const int64_t depth_first : {0, 1}) {
      expect_cpu_matches_reference(layer(45, 37, dtype, {{"depth_first", depth_first}}), kRows);
      expect_cpu_matches_reference(layer(1, 1, dtype, {{"depth_first", depth_first}}), kRows);
    }
  }
  expect_cpu_matches_reference(layer(9, 257, DType::kBF16, {{"storage", std::string("f32")}}),
                               kRows);
}

TEST(Linear, SeveralMatricesLieSideBySide) {
  for (const DType last : {DType::kBF16, DType::kF32}) {
    for (const int64_t depth_first : {0, 1}) {
      expect_cpu_matches_reference(
          [&](TestGraph& g) {
            const auto matrix = [&](int64_t columns, DType dtype) {
              return stored(g, depth_first != 0 ? Shape{40, columns} : Shape{columns, 40}, dtype);
            };
            const Values inputs = {g.input({g.size("batch"), g.size("rows"), 40}),
                                   matrix(21, DType::kBF16), matrix(3, DType::kBF16),
                                   matrix(30, last)};
            Value* sums = g.op("linnet.Linear", inputs, {{"depth_first", depth_first}});
            g.output(g.op("Add", {sums, g.weights({54})}));
          },
          kRows);
    }
  }
}

// The worst of many errors is about five of their deviations, which are 0.8% and 8% here.
TEST(Linear, IntegersAreAsCloseAsTheirStepsAllow) {
  const Recipe bytes = layer(100, 51, DType::kF32, {{"storage", std::string("int8")}});
  const Recipe nibbles = layer(100, 51, DType::kBF16, {{"storage", std::string("int4")}});
  expect_cpu_matches_reference(bytes, kRows, 0.04);
  expect_cpu_matches_reference(nibbles, kRows, 0.4);
  EXPECT_THAT(kernels_used(nibbles, kRows[0]), ::testing::Contains(::testing::StartsWith("int4")));
}

// Rounded with their group, the small weights would be 0, though they add as much as the others.
TEST(Linear, NibblesKeepSmallWeightsThatMeetLargeInputs) {
  expect_cpu_matches_reference(
      [](TestGraph& g) {
        Value* sizes = g.op("Exp", {g.weights({256}, 1)});
        Value* x = g.op("Div", {g.input({g.size("rows"), 256}), sizes});
        g.output(g.op("linnet.Linear", {x, g.op("Mul", {g.weights({200, 256}), sizes})},
                      {{"storage", std::string("int4")}}));
      },
      {{{"rows", 1}}, {{"rows", 5}}}, 0.6);
}

TEST(Linear, WeightsBeyondHalfPrecisionStayWide) {
  for (const char* storage : {"f16", "int8", "int4"}) {
    expect_cpu_matches_reference(
        [&](TestGraph& g) {
          g.output(g.op("linnet.Linear",
                        {g.input({g.size("rows"), 8}), stored(g, {5, 8}, DType::kBF16, 1e9F)},
                        {{"storage", std::string(storage)}}));
        },
        {{{"rows", 3}}});
  }
}

// Whole numbers with the extreme code in every group have a scale of 1, so their sums are exact.
// Column 0 and row 0 are all extreme, which would saturate sums in 16 bits.
TEST(Linear, IntegerSumsAreExactInEveryRoutine) {
  constexpr int64_t kGroups = 3;
  constexpr int64_t kDepth = kGroups * compact::kGroup;
  constexpr int64_t kInputRows = 15;
  std::mt19937 random(1);
  const auto codes = [&](int64_t count, int extreme, const auto& is_extreme) {
    std::uniform_int_distribution<int> code(1 - std::abs(extreme), std::abs(extreme) - 1);
    std::vector<float> values(count);
    for (int64_t i = 0; i < count; ++i)
      values[i] = static_cast<float>(is_extreme(i) ? extreme : code(random));
    return values;
  };
  const std::vector<float> input = codes(
      kInputRows * kDepth, -127, [](int64_t i) { return i < kDepth || i % compact::kGroup == 0; });

  for (const auto& [format, extreme] :
       {std::pair(compact::Format::kInt8, 127), {compact::Format::kInt4, -8}}) {
    const std::vector<float> weights = codes(kDepth * compact::kPanel, extreme, [](int64_t i) {
      return i % compact::kPanel == 0 || i / compact::kPanel % compact::kGroup == 0;
    });
    std::vector<float> expected(kInputRows * compact::kPanel);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      for (int64_t step = 0; step < kDepth; ++step) {
        expected[i] += input[i / compact::kPanel * kDepth + step] *
                       weights[step * compact::kPanel + i % compact::kPanel];
      }
    }
    for (const compact::Routines& routines :
         compact::routines_within(kernels::supported_isas().back())) {
      std::vector<uint8_t> panel(kGroups * compact::group_bytes(format));
      ASSERT_TRUE(routines.encode(format, weights.data(), kGroups, panel.data()));
      std::vector<compact::InputGroup> staged(kInputRows * kGroups);
      for (int64_t row = 0; row < kInputRows; ++row)
        routines.stage(format, {&input[row * kDepth], kDepth, nullptr, &staged[row], kInputRows});
      std::vector<float> sums(expected.size());
      routines.multiply(format, {staged.data(), kInputRows, kGroups, panel.data(), 1, sums.data(),
                                 compact::kPanel});
      EXPECT_EQ(sums, expected) << routines.name << " up to " << extreme;
    }
  }
}

}  // namespace
}  // namespace linnet::testing
