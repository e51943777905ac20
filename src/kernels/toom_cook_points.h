// Toom-Cook (Winograd) convolution gets M outputs of an R-tap filter from N = M + R - 1 products,
// by evaluating inputs and weights at N points. Ours are, in this order: 0, infinity, and the pairs
// +a, -a, which share most of their arithmetic.
//
// The inputs for a finite point x are weighted by the coefficients of the product of (t - x') over
// the other finite points x'; those for infinity, by that product over all. The weights are their
// polynomial at x, divided by that product at x. Output j is the sum of the results times x^j.
// For 0 and infinity the weights are simply the first and the last tap.
#pragma once

#include <array>
#include <cstdint>

namespace linnet::kernels {

inline constexpr int kMinToomPoints = 4;
inline constexpr int kMaxToomPoints = 12;  // two more gain little, for thrice the error
inline constexpr int kMaxToomTaps = 8;     // more would leave a tile too few outputs
inline constexpr int kMaxToomPairs = kMaxToomPoints / 2 - 1;

// Indexed by N / 2 - 2. Spread around 1 like this, they lose far less precision than 1, 2, 3...
inline constexpr std::array<std::array<double, kMaxToomPairs>, kMaxToomPairs> kToomPairs = {{
    {1},
    {0.625, 1.5625},
    {0.5, 1, 2},
    {0.4375, 0.8125, 1.25, 2.375},
    {0.375, 0.6875, 1, 1.4375, 2.8125},

}};

struct ToomCoefficients {
  using Polynomial = std::array<float, kMaxToomPairs + 1>;  // in t^2, from the constant term up

  Polynomial at_infinity = {};                         // the product of (t^2 - a^2) over the pairs
  Polynomial at_zero = {};                             // the same, divided by its value at 0
  std::array<Polynomial, kMaxToomPairs> at_pair = {};  // the same without this pair
  std::array<std::array<float, kMaxToomPoints>, kMaxToomPairs> powers = {};   // a^j
  std::array<std::array<float, kMaxToomPoints>, kMaxToomPairs> weights = {};  // a^j / divisor
};

constexpr ToomCoefficients toom_coefficients(int points) {
  const int pairs = points / 2 - 1;
  const auto& roots = kToomPairs[pairs - 1];
  const auto product_without = [&](int skipped) {
    std::array<double, kMaxToomPairs + 1> product = {1};
    for (int pair = 0; pair < pairs; ++pair) {
      if (pair == skipped) continue;
      for (int i = pairs; i >= 0; --i) {
        product[i] = (i > 0 ? product[i - 1] : 0) - roots[pair] * roots[pair] * product[i];
      }
    }
    return product;
  };

  ToomCoefficients result;
  const auto all = product_without(-1);
  for (int i = 0; i <= pairs; ++i) {
    result.at_infinity[i] = static_cast<float>(all[i]);
    result.at_zero[i] = static_cast<float>(all[i] / all[0]);
  }
  for (int pair = 0; pair < pairs; ++pair) {
    const double a = roots[pair];
    const auto others = product_without(pair);
    double divisor = 0;
    for (int i = pairs - 1; i >= 0; --i) {
      result.at_pair[pair][i] = static_cast<float>(others[i]);
      divisor = divisor * a * a + others[i];
    }
    divisor *= 2 * a * a;
    double power = 1;
    for (int j = 0; j < points; ++j, power *= a) {
      result.powers[pair][j] = static_cast<float>(power);
      result.weights[pair][j] = static_cast<float>(power / divisor);
    }
  }
  return result;
}

}  // namespace linnet::kernels
