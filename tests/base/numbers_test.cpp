#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "base/convert.h"
#include "base/noise.h"

namespace linnet {
namespace {

uint16_t narrowed(DType dtype, double value) {
  uint16_t bits = 0;
  convert(DType::kF64, &value, 1, dtype, &bits, 1);
  return bits;
}

TEST(Convert, HalfPrecisionFollowsIeee754) {
  EXPECT_EQ(narrowed(DType::kF16, 1), 0x3c00);
  EXPECT_EQ(narrowed(DType::kF16, -65504), 0xfbff);
  EXPECT_EQ(narrowed(DType::kF16, 65520), 0x7c00);
  EXPECT_EQ(narrowed(DType::kF16, 0x1p-24), 0x0001);
  EXPECT_EQ(narrowed(DType::kF16, 0x1p-25), 0x0000);
  EXPECT_EQ(narrowed(DType::kF16, 1 + 0x1p-11), 0x3c00);
  EXPECT_EQ(narrowed(DType::kF16, 1 + 0x3p-11), 0x3c02);
}

TEST(Convert, EverySixteenBitFloatSurvivesARoundTrip) {
  for (uint32_t pattern = 0; pattern <= 0xffff; ++pattern) {
    const auto bits = static_cast<uint16_t>(pattern);
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      const auto value = read_as<double>(dtype, &bits);
      ASSERT_TRUE(std::isnan(value) || narrowed(dtype, value) == bits) << pattern;
    }
    const auto upper_half = std::bit_cast<float>(pattern << 16);
    ASSERT_TRUE(std::isnan(upper_half) || read_as<float>(DType::kBF16, &bits) == upper_half);
  }
}

TEST(Convert, FloatsOutOfRangeHaveDefinedIntegers) {
  const std::array<float, 4> values = {-2.9F, 1e30F, -1e30F, std::nanf("")};
  std::array<int64_t, 4> integers = {};
  convert(DType::kF32, values.data(), 1, DType::kI64, integers.data(), 4);
  EXPECT_EQ(integers, (std::array<int64_t, 4>{-2, INT64_MAX, INT64_MIN, 0}));
}

// The known answers published with Random123.
TEST(Noise, IsThreefry) {
  using Words = std::array<uint32_t, 2>;
  EXPECT_EQ(threefry({0, 0}, 0), (Words{0x6b200159, 0x99ba4efe}));
  EXPECT_EQ(threefry({0x13198a2e, 0x03707344}, 0x85a308d3243f6a88),
            (Words{0xc4923a9c, 0x483df7a0}));
}

TEST(Noise, IsStandardNormalAndDiffersByStream) {
  constexpr int kCount = 100'000;
  std::array<double, 4> means = {};
  for (int i = 0; i < kCount; ++i) {
    const double x = normal_noise(NoiseKey::of(1, 0), i);
    means[0] += x / kCount;
    means[1] += x * x / kCount;
    means[2] += x * x * x * x / kCount;
    means[3] += x * normal_noise(NoiseKey::of(1, 1), i) / kCount;
  }
  EXPECT_NEAR(means[0], 0, 0.02);
  EXPECT_NEAR(means[1], 1, 0.02);
  EXPECT_NEAR(means[2], 3, 0.15);
  EXPECT_NEAR(means[3], 0, 0.02);
}

}  // namespace
}  // namespace linnet
