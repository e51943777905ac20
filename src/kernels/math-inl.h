// exp, tanh, sigmoid and erf, each within a few units in the last place for every float. The
// polynomials are minimax fits on the stated ranges, with the highest power first.
#if defined(LINNET_KERNELS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_KERNELS_MATH_INL_H
#undef LINNET_KERNELS_MATH_INL_H
#else
#define LINNET_KERNELS_MATH_INL_H
#endif

#include <numbers>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <size_t kSize>
HWY_INLINE Vec polynomial(Vec x, const std::array<float, kSize>& coefficients) {
  Vec sum = splat(coefficients[0]);
  LINNET_UNROLL
  for (size_t i = 1; i < kSize; ++i) sum = hn::MulAdd(sum, x, splat(coefficients[i]));
  return sum;
}

HWY_INLINE Vec exp(Vec x) {
  // (e^r - 1 - r) / r^2, for |r| up to ln(2) / 2.
  constexpr std::array kCoefficients = {0.00138152565F, 0.00836872868F, 0.0416683815F, 0.166665211F,
                                        0.49999994F};
  constexpr float kLn2High = 0.693359375F;  // few bits, so that its multiples are exact
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits. With 254 more, those are
  // the sum of two biased exponents: one float cannot hold every power that is needed.
  constexpr float kRounder = 0x1.8p23F + 254;

  x = at_most(at_least(x, -104), 89);
  const Vec rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vec n = hn::Sub(rounded, splat(kRounder));
  const Vec r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const Vec fraction =
      hn::Add(hn::MulAdd(hn::Mul(r, r), polynomial(r, kCoefficients), r), splat(1));

  const hn::RebindToUnsigned<Floats> words;
  const auto exponents = hn::BitCast(words, rounded);
  const auto half = hn::ShiftRight<1>(exponents);
  const Vec first = hn::BitCast(kFloats, hn::ShiftLeft<23>(half));
  const Vec second = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Sub(exponents, half)));
  return hn::Mul(hn::Mul(fraction, first), second);
}

// A polynomial in half as many steps one after another, for where little else can overlap them.
template <size_t kSize>
HWY_INLINE Vec split_polynomial(Vec x, const std::array<float, kSize>& coefficients) {
  const Vec square = hn::Mul(x, x);
  Vec sums[2] = {splat(coefficients[0]), splat(coefficients[1])};
  LINNET_UNROLL
  for (size_t i = 2; i < kSize; ++i)
    sums[i % 2] = hn::MulAdd(sums[i % 2], square, splat(coefficients[i]));
  return hn::MulAdd(sums[kSize % 2], x, sums[(kSize + 1) % 2]);
}

// For x up to 0. What would be a denormal is 0.
HWY_INLINE Vec exp2_of_negative(Vec x) {
  // (2^r - 1) / r, for |r| up to 1/2.
  constexpr std::array kCoefficients = {0.00132647242F, 0.00967151324F, 0.0555073376F, 0.240222421F,
                                        0.693146978F};
  constexpr float kRounder = 0x1.8p23F + 127;
  x = at_least(x, -127);
  const Vec rounded = hn::Add(x, splat(kRounder));
  const Vec r = hn::Sub(x, hn::Sub(rounded, splat(kRounder)));
  const hn::RebindToUnsigned<Floats> words;
  const Vec power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(words, rounded)));
  return hn::MulAdd(split_polynomial(r, kCoefficients), hn::Mul(r, power), power);
}

// Its relative error grows with -x, to 5e-6 at most, where the result counts for nothing in a sum.
HWY_INLINE Vec exp_of_negative(Vec x) {
  return exp2_of_negative(hn::Mul(x, splat(std::numbers::log2e_v<float>)));
}

HWY_INLINE Vec sigmoid(Vec x) { return hn::Div(splat(1), hn::Add(splat(1), exp(hn::Neg(x)))); }

HWY_INLINE Vec tanh(Vec x) {
  // (tanh(x) / x - 1) / x^2 as a function of x^2, for |x| up to 0.625.
  constexpr std::array kCoefficients = {-0.00571701163F, 0.0206505544F, -0.0537434854F,
                                        0.133314908F, -0.333332837F};
  const Vec size = hn::Abs(x);
  const Vec square = hn::Mul(x, x);
  const Vec near = hn::MulAdd(hn::Mul(size, square), polynomial(square, kCoefficients), size);
  const Vec far = hn::Sub(splat(1), hn::Div(splat(2), hn::Add(exp(hn::Add(size, size)), splat(1))));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.625F)), near, far), x);
}

HWY_INLINE Vec erf(Vec x) {
  // erf(x) / x - 1 as a function of x^2, for |x| up to 1.
  constexpr std::array kNear = {7.88910911e-05F, -0.000802083814F, 0.00518953521F, -0.0268544443F,
                                0.112836003F,    -0.37612626F,     0.128379166F};
  // ln(1 - erf(x)) as a function of x - 1, for x from 1 to 4. Beyond that, erf rounds to 1.
  constexpr std::array kFar = {0.000185487443F, -0.00182587444F, 0.00989055261F, -0.0415005162F,
                               -0.84311837F,    -2.6389668F,     -1.84960556F};
  const Vec size = at_most(hn::Abs(x), 4);
  const Vec near = hn::MulAdd(size, polynomial(hn::Mul(size, size), kNear), size);
  const Vec far = hn::Sub(splat(1), exp(polynomial(hn::Sub(size, splat(1)), kFar)));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(1)), near, far), x);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
