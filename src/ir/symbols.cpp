#include "ir/symbols.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/range.h"
#include "base/shape.h"
#include "ir/dim_form.h"

namespace linnet {
namespace {

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

bool is_unbounded(int64_t value) { return value == kLowest || value == kHighest; }

int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum = 0;
  if (is_unbounded(a) || is_unbounded(b) || __builtin_add_overflow(a, b, &sum)) return unbounded;
  return sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (is_unbounded(a) || is_unbounded(b) || __builtin_mul_overflow(a, b, &result)) {
    return (a < 0) == (b < 0) ? kHighest : kLowest;
  }
  return result;
}

Interval multiply(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                   multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return {low, high};
}

Interval divide(Interval a, Interval b) {
  if (b.low < 1) return a.low >= 0 && b.low == 0 ? Interval{0, a.high} : Interval{};
  const auto quotient = [](int64_t x, int64_t y) { return is_unbounded(x) ? x : floor_div(x, y); };
  return {quotient(a.low, a.low < 0 ? b.low : b.high),
          quotient(a.high, a.high < 0 ? b.high : b.low)};
}

Interval combine(Atom::Kind kind, Interval a, Interval b) {
  switch (kind) {
    case Atom::Kind::kFloorDiv:
      return divide(a, b);
    case Atom::Kind::kMin:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Atom::Kind::kMax:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default:
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
}

size_t hash_of(const Requirement& requirement) {
  return requirement.a.hash() * 31 + requirement.b.hash();
}

}  // namespace

void Requirement::check(std::span<const int64_t> symbols, std::string_view context) const {
  int64_t left = 0;
  int64_t right = 0;
  try {
    left = a.evaluate(symbols);
    right = b.evaluate(symbols);
  } catch (const Error& overflow) {
    throw overflow.within(context.empty() ? message : context);
  }
  if (left == right) return;
  if (kind == Kind::kAtLeast && left > right) return;
  if (kind == Kind::kOneOrEqual && left == 1) return;
  const auto relation = kind == Kind::kAtLeast ? "is less than" : "is not";
  const Error error(ErrorCode::kInvalidArgument,
                    fmt::format("{} ({} {} {})", message, left, relation, right));
  throw context.empty() ? error : error.within(context);
}

Dim Symbols::add_size(std::string name) { return add(std::move(name), {0, kMaxElements}); }

Dim Symbols::add_integer(std::string name) { return add(std::move(name), {}); }

Dim Symbols::add(std::string name, Interval range) {
  symbols_.push_back({std::move(name), range});
  return Dim::symbol(static_cast<SymbolId>(symbols_.size() - 1));
}

Dim Symbols::abbreviate(const Dim& size) {
  constexpr int64_t kMaxComplexity = 24;
  if (size.complexity() <= kMaxComplexity) return size;
  const auto [first, last] = abbreviations_by_hash_.equal_range(size.hash());
  for (auto entry = first; entry != last; ++entry) {
    if (symbols_[entry->second].definition == size) return Dim::symbol(entry->second);
  }
  const auto id = static_cast<SymbolId>(symbols_.size());
  const Interval range = bounds(size);
  symbols_.push_back({fmt::format("d{}", id),
                      {std::max<int64_t>(range.low, 0), std::min(range.high, kMaxElements)},
                      size});
  abbreviations_by_hash_.emplace(size.hash(), id);
  return Dim::symbol(id);
}

void Symbols::restore(std::string name, Interval range, std::optional<Dim> definition) {
  if (definition) abbreviations_by_hash_.emplace(definition->hash(), symbols_.size());
  symbols_.push_back({std::move(name), range, std::move(definition)});
}

const Dim* Symbols::definition(SymbolId id) const {
  const std::optional<Dim>& definition = symbols_[id].definition;
  return definition ? &*definition : nullptr;
}

std::string Symbols::to_string(const Dim& dim) const {
  return dim.to_string([this](SymbolId id) { return name(id); });
}

std::string Symbols::to_string(const Dims& dims) const {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + to_string(dim);
  return "[" + text + "]";
}

Interval Symbols::bounds(const Dim& dim) const {
  Interval sum = {DimForm::offset(dim), DimForm::offset(dim)};
  for (const Monomial& term : DimForm::terms(dim)) {
    Interval range = {term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) {
      range = multiply(range, atom->kind == Atom::Kind::kSymbol
                                  ? symbols_[atom->symbol].range
                                  : combine(atom->kind, bounds(atom->a), bounds(atom->b)));
    }
    sum = {add_bounds(sum.low, range.low, kLowest), add_bounds(sum.high, range.high, kHighest)};
  }
  return sum;
}

bool Symbols::proves_at_least(const Dim& a, const Dim& b) const {
  const Interval left = bounds(a);
  const Interval right = bounds(b);
  if (left.low >= right.high || a == b) return true;
  if (left.high < right.low) return false;
  if (is_recorded({Requirement::Kind::kAtLeast, a, b})) return true;
  // The difference of two such constants might overflow.
  constexpr int64_t kHuge = kHighest / 2;
  for (const int64_t offset : {DimForm::offset(a), DimForm::offset(b)}) {
    if (offset < -kHuge || offset > kHuge) return false;
  }
  if (bounds(a - b).low >= 0) return true;

  const Atom* larger = DimForm::as_atom(a);
  if (larger != nullptr && larger->kind == Atom::Kind::kMax && (larger->a == b || larger->b == b)) {
    return true;
  }
  const Atom* smaller = DimForm::as_atom(b);
  return smaller != nullptr && smaller->kind == Atom::Kind::kMin &&
         (proves_at_least(a, smaller->a) || proves_at_least(a, smaller->b));
}

Dim Symbols::min(const Dim& a, const Dim& b) const {
  if (proves_at_least(a, b)) return b;
  return proves_at_least(b, a) ? a : linnet::min(a, b);
}

Dim Symbols::max(const Dim& a, const Dim& b) const {
  if (proves_at_least(a, b)) return a;
  return proves_at_least(b, a) ? b : linnet::max(a, b);
}

void Symbols::require(Requirement requirement, std::string_view context) {
  if (requirement.a.is_constant() && requirement.b.is_constant()) return requirement.check({});
  if (always_holds(requirement) || is_recorded(requirement)) return;
  if (requirement.kind == Requirement::Kind::kAtLeast) narrow_range(requirement.a - requirement.b);
  if (!context.empty()) requirement.message = fmt::format("{}: {}", context, requirement.message);
  record(std::move(requirement));
}

void Symbols::substitute(const std::function<Dim(SymbolId)>& replacement) {
  for (Symbol& symbol : symbols_) {
    if (symbol.definition) symbol.definition = symbol.definition->substitute(replacement);
  }
  std::vector<Requirement> old = std::exchange(requirements_, {});
  requirements_by_hash_.clear();
  for (Requirement& requirement : old) {
    requirement.a = requirement.a.substitute(replacement);
    requirement.b = requirement.b.substitute(replacement);
    if (requirement.a != requirement.b && !is_recorded(requirement)) record(std::move(requirement));
  }
}

bool Symbols::always_holds(const Requirement& requirement) const {
  switch (requirement.kind) {
    case Requirement::Kind::kAtLeast:
      return proves_at_least(requirement.a, requirement.b);
    case Requirement::Kind::kOneOrEqual:
      return requirement.a == 1 || requirement.a == requirement.b;
    default:
      return requirement.a == requirement.b;
  }
}

bool Symbols::is_recorded(const Requirement& requirement) const {
  const auto [first, last] = requirements_by_hash_.equal_range(hash_of(requirement));
  return std::any_of(first, last, [&](const auto& entry) {
    const Requirement& other = requirements_[entry.second];
    return other.kind == requirement.kind && other.a == requirement.a && other.b == requirement.b;
  });
}

void Symbols::record(Requirement requirement) {
  requirements_by_hash_.emplace(hash_of(requirement), requirements_.size());
  requirements_.push_back(std::move(requirement));
}

// Learns from `c * symbol + offset >= 0`, for a positive c.
void Symbols::narrow_range(const Dim& not_negative) {
  const auto terms = DimForm::terms(not_negative);
  if (terms.size() != 1 || terms[0].factors.size() != 1 || terms[0].coefficient < 0) return;
  const Atom& atom = *terms[0].factors[0];
  const int64_t offset = DimForm::offset(not_negative);
  if (atom.kind != Atom::Kind::kSymbol || is_unbounded(offset)) return;
  Interval& range = symbols_[atom.symbol].range;
  range.low = std::clamp(-floor_div(offset, terms[0].coefficient), range.low, range.high);
}

}  // namespace linnet
