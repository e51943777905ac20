#include "ir/dim.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/error.h"
#include "base/range.h"
#include "ir/symbols.h"

namespace linnet {
namespace {

TEST(Dim, EqualExpressionsAreEqual) {
  const Dim n = Dim::symbol(0);
  const Dim m = Dim::symbol(1);
  EXPECT_EQ((n + 1) * (2 * n - 1), 2 * n * n + n - 1);
  EXPECT_EQ(floor_div(m * (2 * n * n + n - 1), n + 1), 2 * n * m - m);
  EXPECT_EQ(floor_div(4 * n + 6, 2), 2 * n + 3);
  EXPECT_EQ(ceil_div(ceil_div(n, 2), 2), ceil_div(n, 4));
  EXPECT_EQ(min(n + 3, n - 1), n - 1);
  EXPECT_EQ(max(n, m), max(m, n));
  EXPECT_EQ(broadcast(n, broadcast(m, n)), broadcast(n, m));
  EXPECT_NE(n, m);
}

TEST(Dim, OverflowAndRunawayGrowthAreErrors) {
  EXPECT_THROW(Dim(INT64_MAX) + 1, Error);
  EXPECT_THROW(floor_div(Dim(INT64_MIN), -1), Error);
  const std::array<int64_t, 1> huge = {int64_t{1} << 40};
  EXPECT_THROW((Dim::symbol(0) * Dim::symbol(0)).evaluate(huge), Error);
  const auto grow = [] {
    Dim dim = Dim::symbol(0);
    for (int i = 0; i < 64; ++i) dim = min(dim + Dim::symbol(1), 2 * dim);
  };
  EXPECT_THROW(grow(), Error);
}

struct Sample {
  Dim dim;
  int64_t value;
};

Sample random_expression(std::mt19937& random, const Symbols& table,
                         std::span<const int64_t> symbols, int depth) {
  if (depth == 0) {
    const auto choice = static_cast<int>(random() % 12);
    if (choice < 4) return {Dim::symbol(choice % 2), symbols[choice % 2]};
    return {choice - 7, choice - 7};
  }
  const Sample a = random_expression(random, table, symbols, depth - 1);
  const Sample b = random_expression(random, table, symbols, static_cast<int>(random() % depth));
  switch (random() % 6) {
    case 0:
      return {a.dim + b.dim, a.value + b.value};
    case 1:
      return {a.dim - b.dim, a.value - b.value};
    case 2:
      return {a.dim * b.dim, a.value * b.value};
    case 3:
      return {table.min(a.dim, b.dim), std::min(a.value, b.value)};
    case 4:
      return {table.max(a.dim, b.dim), std::max(a.value, b.value)};
    default:
      return b.value == 0 ? a : Sample{floor_div(a.dim, b.dim), floor_div(a.value, b.value)};
  }
}

TEST(Dim, SimplificationAndBoundsAgreeWithPlainArithmetic) {
  Symbols table;
  table.add_size("n");
  table.add_integer("i");
  std::mt19937 random(3);
  for (int trial = 0; trial < 5000; ++trial) {
    const std::array<int64_t, 2> symbols = {static_cast<int64_t>(random() % 9),
                                            static_cast<int64_t>(random() % 15) - 7};
    const Sample sample = random_expression(random, table, symbols, 4);
    ASSERT_EQ(sample.dim.evaluate(symbols), sample.value) << table.to_string(sample.dim);
    const Interval range = table.bounds(sample.dim);
    ASSERT_LE(range.low, sample.value) << table.to_string(sample.dim);
    ASSERT_GE(range.high, sample.value) << table.to_string(sample.dim);
  }
}

TEST(Symbols, ARequirementNarrowsTheRangeAndIsCheckedLater) {
  Symbols table;
  const Dim n = table.add_size("n");
  EXPECT_NE(table.max(n - 1, 0), n - 1);
  table.require({Requirement::Kind::kAtLeast, 2 * n - 1, 0, "too short"}, "Pad 'p'");
  EXPECT_EQ(table.max(n - 1, 0), n - 1);
  ASSERT_EQ(table.requirements().size(), 1);
  try {
    table.requirements()[0].check(std::array<int64_t, 1>{0});
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "Pad 'p': too short (-1 is less than 0)");
  }
}

}  // namespace
}  // namespace linnet
