// Arithmetic on every number type. Integers wrap round.
#include <cmath>

#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

template <typename Integer>
void check_divisor(Integer divisor) {
  if (divisor == 0) fail(ErrorCode::kInvalidArgument, "an integer is divided by zero");
}

double quotient(double a, double b) { return a / b; }

template <typename Integer>
Integer quotient(Integer a, Integer b) {
  check_divisor(b);
  if (std::is_signed_v<Integer> && b == static_cast<Integer>(-1)) return negated(a);
  return a / b;
}

// With the sign of `a`.
double truncated_remainder(double a, double b) { return std::fmod(a, b); }

template <typename Integer>
Integer truncated_remainder(Integer a, Integer b) {
  return plus(a, negated(times(quotient(a, b), b)));
}

// With the sign of `b`.
template <typename Wide>
Wide floored_remainder(Wide a, Wide b) {
  const Wide rest = truncated_remainder(a, b);
  if (rest == 0) return static_cast<Wide>(std::copysign(0.0, static_cast<double>(b)));
  return (rest < Wide{0}) == (b < Wide{0}) ? rest : plus(rest, b);
}

template <typename Wide>
Wide sign(Wide x) {
  if (x > Wide{0}) return 1;
  return x < Wide{0} ? static_cast<Wide>(-1) : x;
}

void run_mod(const Call& call) {
  const auto floored = in_wide_type([](auto a, auto b) { return floored_remainder(a, b); });
  const auto truncated = in_wide_type([](auto a, auto b) { return truncated_remainder(a, b); });
  call.attributes.integer("fmod") == 0 ? floored(call) : truncated(call);
}

Values expand_mod(Builder& builder, const SourceNode& source) {
  const int64_t fmod = source.attributes.integer("fmod", 0);
  if (fmod != 0 && fmod != 1) fail(ErrorCode::kModel, "'fmod' must be 0 or 1, not {}", fmod);
  return {builder.add("Mod", source.inputs, {{"fmod", fmod}})};
}

int64_t wrapping_power(int64_t base, uint64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0) result = times(result, base);
    base = times(base, base);
  }
  return result;
}

void run_pow(const Call& call) {
  const DType base_type = call.input(0).dtype;
  const DType exponent_type = call.input(1).dtype;
  if (is_float(base_type) || is_float(exponent_type)) {
    map_elements<double>(call, [](double x, double y) { return y == 2 ? x * x : std::pow(x, y); });
    return;
  }
  const bool is_signed = is_signed_integer(exponent_type);
  map_elements<int64_t>(call, [&](int64_t base, int64_t exponent) {
    if (exponent >= 0 || !is_signed) return wrapping_power(base, static_cast<uint64_t>(exponent));
    // 1 / base^n truncates to zero unless the base is 1 or -1.
    return wrapping_power(quotient(int64_t{1}, base), static_cast<uint64_t>(negated(exponent)));
  });
}

void infer_pow(ShapeRule& rule) {
  input_type(rule, 1, Types::kNumbers);
  rule.set_output(0, input_type(rule, 0, Types::kNumbers), broadcast_inputs(rule));
}

SymbolicResult symbolic_add(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  return x[0] + x[1];
}

SymbolicResult symbolic_sub(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  return x[0] - x[1];
}

SymbolicResult symbolic_mul(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  return x[0] * x[1];
}

SymbolicResult symbolic_neg(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  return -x[0];
}

SymbolicResult symbolic_abs(Operands x, const Node& /*node*/, const Symbols& symbols) {
  return symbols.max(x[0], -x[0]);
}

// Div truncates and floor_div does not, so each sign of the dividend has a term of its own. In a
// size such as (height - 1) / 32, the negative one is always 0.
SymbolicResult symbolic_div(Operands x, const Node& /*node*/, const Symbols& symbols) {
  const Interval divisor = symbols.bounds(x[1]);
  if (divisor.low <= 0 && divisor.high >= 0) return {};
  const Dim sign = divisor.low > 0 ? 1 : -1;
  const auto term = [&](const Dim& dividend) {
    const Dim result = floor_div(symbols.max(dividend, 0), sign * x[1]);
    return symbols.bounds(result).high == 0 ? Dim(0) : result;
  };
  return sign * (term(x[0]) - term(-x[0]));
}

SymbolicResult symbolic_mod(Operands x, const Node& node, const Symbols& symbols) {
  const bool floored = node.attributes.integer("fmod", 0) == 0;
  if (symbols.bounds(x[1]).low <= 0 || (!floored && symbols.bounds(x[0]).low < 0)) return {};
  return x[0] - floor_div(x[0], x[1]) * x[1];
}

}  // namespace

void define_arithmetic(OpSet& ops) {
  constexpr auto kNumbers = infer_same_type<Types::kNumbers>;
  const std::initializer_list<PointwiseRow> rows = {
      {"Add", 2, kNumbers, "Adds two tensors.",
       in_wide_type([](auto a, auto b) { return plus(a, b); }), symbolic_add},
      {"Sub", 2, kNumbers, "Subtracts the second tensor from the first.",
       in_wide_type([](auto a, auto b) { return plus(a, negated(b)); }), symbolic_sub},
      {"Mul", 2, kNumbers, "Multiplies two tensors element by element.",
       in_wide_type([](auto a, auto b) { return times(a, b); }), symbolic_mul},
      {"Div", 2, kNumbers, "Divides the first tensor by the second; integers truncate.",
       in_wide_type([](auto a, auto b) { return quotient(a, b); }), symbolic_div},
      {"Pow", 2, infer_pow, "Raises the first tensor to the power of the second.", run_pow},
      {"Neg", 1, kNumbers, "Changes each element's sign.",
       in_wide_type([](auto x) { return negated(x); }), symbolic_neg},
      {"Abs", 1, kNumbers, "Takes each element's absolute value.",
       in_wide_type([](auto x) { return magnitude(x); }), symbolic_abs},
      {"Sign", 1, kNumbers, "Gives -1, 0 or 1 by each element's sign.",
       in_wide_type([](auto x) { return sign(x); })},
  };
  for (const PointwiseRow& row : rows) ops.add(pointwise(row));

  OpDef mod =
      pointwise({"Mod", 2, kNumbers, "Takes the remainder of a division.", run_mod, symbolic_mod});
  mod.attributes = {{"fmod"}};
  mod.expand = expand_mod;
  ops.add(std::move(mod));
}

}  // namespace linnet::ops
