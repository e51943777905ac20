// The vector functions against the C library's, over the whole range of floats.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/kernels.h"

namespace linnet::kernels {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

std::vector<float> sample_floats() {
  std::vector<float> samples = {0, -0.0F, kInfinity, -kInfinity, std::nanf(""), 88.7F, -87.3F};
  for (uint32_t bits = 0x00800000; bits < 0x7f800000; bits += 20011) {
    samples.push_back(std::bit_cast<float>(bits));
    samples.push_back(-samples.back());
  }
  return samples;
}

// Results among the denormals are flushed in real runs, so some absolute error is always allowed.
void expect_within_ulps(Opcode opcode, double (*exact)(double), double ulps,
                        double absolute = 2e-38) {
  const std::vector<float> x = sample_floats();
  for (const Isa isa : supported_isas()) {
    std::vector<float> y(x.size());
    const TileInput input = {x.data(), 0, 1};
    const Instruction instruction = {.opcode = opcode, .alpha = 1};
    kernels_for(isa).evaluate({{&input, 1}, {&instruction, 1}, 1, std::ssize(x), y.data()});
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = exact(x[i]);
      if (std::isnan(expected)) {
        ASSERT_TRUE(std::isnan(y[i])) << name_of(isa) << " at " << x[i];
      } else if (std::abs(expected) > std::numeric_limits<float>::max()) {
        ASSERT_EQ(y[i], std::copysign(kInfinity, expected)) << name_of(isa) << " at " << x[i];
      } else {
        const double allowed =
            std::max(ulps * std::ldexp(1.0, std::ilogb(expected + 1e-300) - 23), absolute);
        ASSERT_NEAR(y[i], expected, allowed) << name_of(isa) << " at " << x[i];
      }
    }
  }
}

TEST(Math, Exp) {
  expect_within_ulps(Opcode::kExp, [](double x) { return std::exp(x); }, 1.5);
}

TEST(Math, Tanh) {
  expect_within_ulps(Opcode::kTanh, [](double x) { return std::tanh(x); }, 2);
}

TEST(Math, Sigmoid) {
  expect_within_ulps(Opcode::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 3);
}

TEST(Math, Erf) {
  expect_within_ulps(Opcode::kErf, [](double x) { return std::erf(x); }, 2);
}

TEST(Math, Softplus) {
  const auto exact = [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };
  expect_within_ulps(Opcode::kSoftplus, exact, 4);
}

TEST(Math, LogAndElu) {
  expect_within_ulps(Opcode::kLog, [](double x) { return std::log(x); }, 4);
  expect_within_ulps(Opcode::kElu, [](double x) { return x < 0 ? std::expm1(x) : x; }, 4);
}

TEST(Math, SinAndCos) {
  expect_within_ulps(Opcode::kSin, [](double x) { return std::sin(x); }, 3, 1e-7);
  expect_within_ulps(Opcode::kCos, [](double x) { return std::cos(x); }, 3, 1e-7);
}

TEST(Math, Atan) {
  expect_within_ulps(Opcode::kAtan, [](double x) { return std::atan(x); }, 2);
}

// All three operands are the one input.
TEST(Math, Snake) {
  const auto exact = [](double x) {
    const double sine = std::sin(static_cast<double>(static_cast<float>(x * x)));
    return x + x * sine * sine;
  };
  expect_within_ulps(Opcode::kSnake, exact, 4);
}

TEST(Math, CeilAndFloorAreExact) {
  expect_within_ulps(Opcode::kCeil, [](double x) { return std::ceil(x); }, 0);
  expect_within_ulps(Opcode::kFloor, [](double x) { return std::floor(x); }, 0);
}

}  // namespace
}  // namespace linnet::kernels
