// Comparisons, and operators on their results.
#include "base/strings.h"
#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

// Whether a >= b + margin, as 1 or 0, if that is the same in every run.
SymbolicResult at_least(const Dim& a, const Dim& b, int64_t margin, const Symbols& symbols) {
  if (symbols.proves_at_least(a, b + margin)) return 1;
  if (symbols.proves_at_least(b + margin, a + 1)) return 0;
  return {};
}

void run_equal(const Call& call) {
  if (call.input(0).dtype != DType::kString) {
    return in_wide_type([](auto a, auto b) { return a == b; })(call);
  }
  const auto* a = broadcast_to(call, call.input(0), call.output().shape).as<const String>();
  const auto* b = broadcast_to(call, call.input(1), call.output().shape).as<const String>();
  for (uint8_t& equal : call.output().span<uint8_t>()) equal = a++->text() == b++->text();
}

SymbolicResult symbolic_equal(Operands x, const Node& /*node*/, const Symbols& symbols) {
  if (x[0] == x[1]) return 1;
  const SymbolicResult above = at_least(x[0], x[1], 1, symbols);
  const SymbolicResult below = at_least(x[1], x[0], 1, symbols);
  if (above == Dim(1) || below == Dim(1)) return 0;
  if (above && below) return 1;
  return {};
}

template <size_t kLarger, int64_t kMargin>
SymbolicResult symbolic_order(Operands x, const Node& /*node*/, const Symbols& symbols) {
  return at_least(x[kLarger], x[1 - kLarger], kMargin, symbols);
}

SymbolicResult symbolic_not(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  return x[0].is_constant() ? SymbolicResult(x[0] == 0 ? 1 : 0) : std::nullopt;
}

SymbolicResult symbolic_and(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  if (x[0] == 0 || x[1] == 0) return 0;
  return x[0].is_constant() && x[1].is_constant() ? SymbolicResult(1) : std::nullopt;
}

}  // namespace

void define_logic(OpSet& ops) {
  constexpr auto kOrdered = infer_predicate<Types::kNumbers>;
  constexpr auto kBools = infer_predicate<Types::kBool>;
  const std::initializer_list<PointwiseRow> rows = {
      {"Equal", 2, infer_predicate<Types::kAny>, "Tells where a == b.", run_equal, symbolic_equal},
      {"Less", 2, kOrdered, "Tells where a < b.",
       in_wide_type([](auto a, auto b) { return a < b; }), symbolic_order<1, 1>},
      {"LessOrEqual", 2, kOrdered, "Tells where a <= b.",
       in_wide_type([](auto a, auto b) { return a <= b; }), symbolic_order<1, 0>},
      {"Greater", 2, kOrdered, "Tells where a > b.",
       in_wide_type([](auto a, auto b) { return a > b; }), symbolic_order<0, 1>},
      {"GreaterOrEqual", 2, kOrdered, "Tells where a >= b.",
       in_wide_type([](auto a, auto b) { return a >= b; }), symbolic_order<0, 0>},
      {"Not", 1, kBools, "Swaps true and false.", in_wide_type([](auto x) { return x == 0; }),
       symbolic_not},
      {"And", 2, kBools, "Tells where both inputs are true.",
       in_wide_type([](auto a, auto b) { return a != 0 && b != 0; }), symbolic_and},
      {"Or", 2, kBools, "Tells where either input is true.",
       in_wide_type([](auto a, auto b) { return a != 0 || b != 0; })},
      {"Xor", 2, kBools, "Tells where exactly one input is true.",
       in_wide_type([](auto a, auto b) { return a != b; })},
  };
  for (const PointwiseRow& row : rows) ops.add(pointwise(row));
}

}  // namespace linnet::ops
