// Functions of one real number.
#include <cmath>

#include "ops/common/pointwise.h"

namespace linnet::ops {

void define_functions(OpSet& ops) {
  constexpr auto kFloats = infer_same_type<Types::kFloats>;
  const std::initializer_list<PointwiseRow> rows = {
      {"Ceil", 1, kFloats, "Rounds up.", in_double([](double x) { return std::ceil(x); })},
      {"Floor", 1, kFloats, "Rounds down.", in_double([](double x) { return std::floor(x); })},
      {"Round", 1, kFloats, "Rounds to the nearest integer, and halves to the even one.",
       in_double([](double x) { return std::nearbyint(x); })},
      {"Reciprocal", 1, kFloats, "Computes 1 / x.", in_double([](double x) { return 1 / x; })},
      {"Sqrt", 1, kFloats, "Takes the square root.",
       in_double([](double x) { return std::sqrt(x); })},
      {"Exp", 1, kFloats, "Computes e^x.", in_double([](double x) { return std::exp(x); })},
      {"Log", 1, kFloats, "Takes the natural logarithm.",
       in_double([](double x) { return std::log(x); })},
      {"Sin", 1, kFloats, "Takes the sine.", in_double([](double x) { return std::sin(x); })},
      {"Cos", 1, kFloats, "Takes the cosine.", in_double([](double x) { return std::cos(x); })},
      {"Tanh", 1, kFloats, "Takes the hyperbolic tangent.",
       in_double([](double x) { return std::tanh(x); })},
      {"Tan", 1, kFloats, "Takes the tangent.", in_double([](double x) { return std::tan(x); })},
      {"Asin", 1, kFloats, "Takes the inverse sine.",
       in_double([](double x) { return std::asin(x); })},
      {"Acos", 1, kFloats, "Takes the inverse cosine.",
       in_double([](double x) { return std::acos(x); })},
      {"Atan", 1, kFloats, "Takes the inverse tangent.",
       in_double([](double x) { return std::atan(x); })},
      {"Sinh", 1, kFloats, "Takes the hyperbolic sine.",
       in_double([](double x) { return std::sinh(x); })},
      {"Cosh", 1, kFloats, "Takes the hyperbolic cosine.",
       in_double([](double x) { return std::cosh(x); })},
      {"Asinh", 1, kFloats, "Takes the inverse hyperbolic sine.",
       in_double([](double x) { return std::asinh(x); })},
      {"Acosh", 1, kFloats, "Takes the inverse hyperbolic cosine.",
       in_double([](double x) { return std::acosh(x); })},
      {"Atanh", 1, kFloats, "Takes the inverse hyperbolic tangent.",
       in_double([](double x) { return std::atanh(x); })},
      {"Expm1", 1, kFloats, "Computes e^x - 1, accurately near 0.",
       in_double([](double x) { return std::expm1(x); })},
      {"Log1p", 1, kFloats, "Computes log(1 + x), accurately near 0.",
       in_double([](double x) { return std::log1p(x); })},
      {"Erf", 1, infer_same_type<Types::kNumbers>, "Computes the error function.",
       in_double([](double x) { return std::erf(x); })},
      {"IsNaN", 1, infer_predicate<Types::kAllFloats>, "Tells which elements are not a number.",
       in_double([](double x) { return std::isnan(x); })},
  };
  for (const PointwiseRow& row : rows) ops.add(pointwise(row));
}

}  // namespace linnet::ops
