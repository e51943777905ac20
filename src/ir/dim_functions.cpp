// The functions of Dims that are not polynomials, and how each simplifies.
#include <algorithm>
#include <limits>
#include <numeric>

#include "base/checked.h"
#include "base/range.h"
#include "ir/dim_form.h"

namespace linnet {
namespace {

Dim commutative(Atom::Kind kind, const Dim& a, const Dim& b) {
  if (std::is_gt(compare(a, b))) return DimForm::from_atom({kind, 0, b, a});
  return DimForm::from_atom({kind, 0, a, b});
}

// Whether `whole` is `part`, or has it among the operands of nested atoms of this kind.
bool absorbs(Atom::Kind kind, const Dim& whole, const Dim& part) {
  if (whole == part) return true;
  const Atom* atom = DimForm::as_atom(whole);
  if (atom == nullptr || atom->kind != kind) return false;
  return absorbs(kind, atom->a, part) || absorbs(kind, atom->b, part);
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
  const int64_t a_offset = DimForm::offset(a);
  const int64_t b_offset = DimForm::offset(b);
  const auto variable_part = [](const Dim& dim) {
    const auto terms = DimForm::terms(dim);
    return DimForm::from_terms(0, {terms.begin(), terms.end()});
  };
  if (variable_part(a) == variable_part(b)) {
    return (a_offset < b_offset) == (kind == Atom::Kind::kMin) ? a : b;
  }
  if (absorbs(kind, a, b)) return a;
  if (absorbs(kind, b, a)) return b;
  return commutative(kind, a, b);
}

std::optional<Monomial> divide_term(Monomial term, const Monomial& divisor) {
  if (term.coefficient == std::numeric_limits<int64_t>::min()) return std::nullopt;
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto& factor : divisor.factors) {
    const Dim wanted = DimForm::from_terms(0, {{1, {factor}}});
    const auto found = std::ranges::find_if(term.factors, [&](const auto& candidate) {
      return DimForm::from_terms(0, {{1, {candidate}}}) == wanted;
    });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

// Long division by a divisor that is not constant, if it leaves no remainder.
std::optional<Dim> divide_exactly(Dim remainder, const Dim& divisor) {
  Dim quotient = 0;
  while (!remainder.is_constant()) {
    const auto term = divide_term(DimForm::terms(remainder)[0], DimForm::terms(divisor)[0]);
    if (!term) return std::nullopt;
    const Dim step = DimForm::from_terms(0, {*term});
    quotient = quotient + step;
    remainder = remainder - step * divisor;
  }
  return remainder == 0 ? std::optional(quotient) : std::nullopt;
}

Dim divide_by_positive(const Dim& a, int64_t divisor) {
  std::vector<Monomial> whole;
  std::vector<Monomial> rest;
  int64_t common = divisor;
  for (const Monomial& term : DimForm::terms(a)) {
    common = std::gcd(common, term.coefficient % divisor);
    (term.coefficient % divisor == 0 ? whole : rest).push_back(term);
  }
  for (Monomial& term : whole) term.coefficient /= divisor;
  for (Monomial& term : rest) term.coefficient /= common;

  const int64_t offset = DimForm::offset(a);
  Dim quotient = DimForm::from_terms(floor_div(offset, divisor), std::move(whole));
  if (rest.empty()) return quotient;

  const int64_t remainder = offset % divisor + (offset % divisor < 0 ? divisor : 0);
  const Dim variable = DimForm::from_terms(0, std::move(rest));
  const Dim carry = remainder / common;
  const Dim reduced = divisor / common;
  // Repeated strides give (x / m + c) / n, which is (x + c m) / (m n).
  const Atom* inner = DimForm::as_atom(variable);
  if (inner != nullptr && inner->kind == Atom::Kind::kFloorDiv && inner->b.is_constant()) {
    return quotient + floor_div(inner->a + carry * inner->b, inner->b * reduced);
  }
  return quotient + DimForm::from_atom({Atom::Kind::kFloorDiv, 0, variable + carry, reduced});
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) {
  if (const auto divisor = b.constant()) {
    if (*divisor == 0) fail(ErrorCode::kModel, "a size is divided by zero");
    return *divisor > 0 ? divide_by_positive(a, *divisor) : floor_div(-a, -b);
  }
  if (const auto quotient = divide_exactly(a, b)) return *quotient;
  return DimForm::from_atom({Atom::Kind::kFloorDiv, 0, a, b});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (b.constant().value_or(0) > 0) return floor_div(a + (b - 1), b);
  return -floor_div(-a, b);
}

Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Kind::kMin, a, b); }

Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Kind::kMax, a, b); }

// Whether `b` is a minimum of `a` and a positive constant, and so 1 where `a` is. Models cut a
// table of positions to the input's length like this.
static bool is_capped(const Dim& b, const Dim& a) {
  const Atom* atom = DimForm::as_atom(b);
  if (atom == nullptr || atom->kind != Atom::Kind::kMin) return false;
  const Dim& cap = atom->a == a ? atom->b : atom->a;
  return (atom->a == a || atom->b == a) && cap.constant().value_or(0) >= 1;
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() || absorbs(Atom::Kind::kBroadcast, a, b)) return a;
  if (b.is_constant() || absorbs(Atom::Kind::kBroadcast, b, a)) return b;
  if (is_capped(b, a)) return a;
  if (is_capped(a, b)) return b;
  return commutative(Atom::Kind::kBroadcast, a, b);
}

}  // namespace linnet
