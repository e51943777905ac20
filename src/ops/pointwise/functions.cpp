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
      {"Erf", 1, infer_same_type<Types::kNumbers>, "Computes the error function.",
       in_double([](double x) { return std::erf(x); })},
      {"IsNaN", 1, infer_predicate<Types::kFloats>, "Tells which elements are not a number.",
       in_double([](double x) { return std::isnan(x); })},
  };
  for (const PointwiseRow& row : rows) ops.add(pointwise(row));
}

}  // namespace linnet::ops
