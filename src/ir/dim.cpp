#include "ir/dim.h"

#include <algorithm>

#include "base/checked.h"
#include "base/range.h"
#include "ir/dim_form.h"

namespace linnet {
namespace {

constexpr int64_t kMaxAtoms = 4096;

using AtomPointer = std::shared_ptr<const Atom>;

size_t mix(size_t seed, size_t value) {
  return (seed ^ value ^ (seed >> 29)) * 0x9E3779B97F4A7C15ULL;
}

std::strong_ordering compare_atoms(const AtomPointer& x, const AtomPointer& y) {
  if (x == y) return std::strong_ordering::equal;
  if (x->kind != y->kind) return x->kind <=> y->kind;
  if (x->kind == Atom::Kind::kSymbol) return x->symbol <=> y->symbol;
  const auto first = compare(x->a, y->a);
  return std::is_neq(first) ? first : compare(x->b, y->b);
}

bool atom_before(const AtomPointer& x, const AtomPointer& y) {
  return std::is_lt(compare_atoms(x, y));
}

// Graded lexicographic order, which multiplication preserves: long division relies on that.
std::strong_ordering compare_factors(const Monomial& x, const Monomial& y) {
  if (x.factors.size() != y.factors.size()) return y.factors.size() <=> x.factors.size();
  return std::lexicographical_compare_three_way(x.factors.begin(), x.factors.end(),
                                                y.factors.begin(), y.factors.end(), compare_atoms);
}

[[noreturn]] void fail_too_complex() {
  fail(ErrorCode::kNotImplemented, "a size is an expression of more than {} parts, the limit",
       kMaxAtoms);
}

// With the constant as a term that has no factors.
std::vector<Monomial> all_terms(const Dim& dim) {
  const auto variable = DimForm::terms(dim);
  std::vector<Monomial> terms(variable.begin(), variable.end());
  if (DimForm::offset(dim) != 0) terms.push_back({DimForm::offset(dim), {}});
  return terms;
}

int64_t evaluate_atom(const Atom& atom, std::span<const int64_t> symbols) {
  if (atom.kind == Atom::Kind::kSymbol) return symbols[atom.symbol];
  const int64_t a = atom.a.evaluate(symbols);
  const int64_t b = atom.b.evaluate(symbols);
  switch (atom.kind) {
    case Atom::Kind::kMin:
      return std::min(a, b);
    case Atom::Kind::kMax:
      return std::max(a, b);
    case Atom::Kind::kBroadcast:
      return a == 1 ? b : a;
    default:
      if (b == -1) return checked_multiply(a, -1);
      return b == 0 ? 0 : floor_div(a, b);
  }
}

Dim substitute_atom(const Atom& atom, const std::function<Dim(SymbolId)>& replacement) {
  if (atom.kind == Atom::Kind::kSymbol) return replacement(atom.symbol);
  const Dim a = atom.a.substitute(replacement);
  const Dim b = atom.b.substitute(replacement);
  switch (atom.kind) {
    case Atom::Kind::kMin:
      return min(a, b);
    case Atom::Kind::kMax:
      return max(a, b);
    case Atom::Kind::kBroadcast:
      return broadcast(a, b);
    default:
      return floor_div(a, b);
  }
}

std::string atom_text(const Atom& atom, const std::function<std::string(SymbolId)>& name) {
  if (atom.kind == Atom::Kind::kSymbol) return name(atom.symbol);
  const char* function = "floor_div";
  if (atom.kind == Atom::Kind::kMin) function = "min";
  if (atom.kind == Atom::Kind::kMax) function = "max";
  if (atom.kind == Atom::Kind::kBroadcast) function = "broadcast";
  return fmt::format("{}({}, {})", function, atom.a.to_string(name), atom.b.to_string(name));
}

}  // namespace

std::span<const Monomial> DimForm::terms(const Dim& dim) {
  if (dim.is_constant()) return {};
  return dim.variable_->terms;
}

const Atom* DimForm::as_atom(const Dim& dim) {
  const auto sum = terms(dim);
  if (dim.constant_ != 0 || sum.size() != 1) return nullptr;
  return sum[0].coefficient == 1 && sum[0].factors.size() == 1 ? sum[0].factors[0].get() : nullptr;
}

Dim DimForm::from_terms(int64_t offset, std::vector<Monomial> terms) {
  std::sort(terms.begin(), terms.end(),
            [](const Monomial& x, const Monomial& y) { return std::is_lt(compare_factors(x, y)); });
  Polynomial sum;
  for (Monomial& term : terms) {
    if (term.factors.empty()) {
      offset = checked_add(offset, term.coefficient);
    } else if (!sum.terms.empty() && std::is_eq(compare_factors(sum.terms.back(), term))) {
      sum.terms.back().coefficient = checked_add(sum.terms.back().coefficient, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Monomial& term) { return term.coefficient == 0; });

  for (const Monomial& term : sum.terms) {
    sum.hash = mix(sum.hash, term.coefficient);
    for (const AtomPointer& atom : term.factors) {
      sum.hash = mix(mix(mix(sum.hash, atom->symbol), atom->a.hash()), atom->b.hash());
      sum.atom_count += 1 + atom->a.complexity() + atom->b.complexity();
    }
  }
  if (sum.atom_count > kMaxAtoms) fail_too_complex();

  Dim dim(offset);
  if (!sum.terms.empty()) dim.variable_ = std::make_shared<const Polynomial>(std::move(sum));
  return dim;
}

Dim DimForm::from_atom(Atom atom) {
  return from_terms(0, {{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim Dim::symbol(SymbolId id) { return DimForm::from_atom({Atom::Kind::kSymbol, id}); }

std::optional<SymbolId> Dim::as_symbol() const {
  const Atom* atom = DimForm::as_atom(*this);
  if (atom == nullptr || atom->kind != Atom::Kind::kSymbol) return std::nullopt;
  return atom->symbol;
}

int64_t Dim::evaluate_variable(std::span<const int64_t> symbols) const {
  int64_t sum = constant_;
  for (const Monomial& term : variable_->terms) {
    int64_t value = term.coefficient;
    for (const AtomPointer& atom : term.factors) {
      value = checked_multiply(value, evaluate_atom(*atom, symbols));
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

void Dim::for_each_symbol(const std::function<void(SymbolId)>& visit) const {
  for (const Monomial& term : DimForm::terms(*this)) {
    for (const AtomPointer& atom : term.factors) {
      if (atom->kind == Atom::Kind::kSymbol) visit(atom->symbol);
      atom->a.for_each_symbol(visit);
      atom->b.for_each_symbol(visit);
    }
  }
}

Dim Dim::substitute(const std::function<Dim(SymbolId)>& replacement) const {
  Dim sum = constant_;
  for (const Monomial& term : DimForm::terms(*this)) {
    Dim value = term.coefficient;
    for (const AtomPointer& atom : term.factors) {
      value = value * substitute_atom(*atom, replacement);
    }
    sum = sum + value;
  }
  return sum;
}

std::string Dim::to_string(const std::function<std::string(SymbolId)>& name) const {
  if (is_constant()) return std::to_string(constant_);
  std::string text;
  for (const Monomial& term : all_terms(*this)) {
    const bool negative = term.coefficient < 0;
    if (!text.empty()) text += negative ? " - " : " + ";
    if (text.empty() && negative) text += "-";
    std::string factors = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (factors == "1" && !term.factors.empty()) factors.clear();
    for (const AtomPointer& atom : term.factors) {
      factors += (factors.empty() ? "" : "*") + atom_text(*atom, name);
    }
    text += factors;
  }
  return text;
}

size_t Dim::hash() const { return mix(is_constant() ? 0 : variable_->hash, constant_); }

int64_t Dim::complexity() const { return is_constant() ? 0 : variable_->atom_count; }

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t offset = checked_add(a.constant_, b.constant_);
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.constant_ = offset;
    return sum;
  }
  std::vector<Monomial> terms = a.variable_->terms;
  terms.insert(terms.end(), b.variable_->terms.begin(), b.variable_->terms.end());
  return DimForm::from_terms(offset, std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_multiply(a.constant_, b.constant_);
  if (a == 1) return b;
  if (b == 1) return a;
  const std::vector<Monomial> left = all_terms(a);
  const std::vector<Monomial> right = all_terms(b);
  if (std::ssize(left) * std::ssize(right) > kMaxAtoms) fail_too_complex();
  std::vector<Monomial> terms;
  for (const Monomial& x : left) {
    for (const Monomial& y : right) {
      Monomial& term = terms.emplace_back();
      term.coefficient = checked_multiply(x.coefficient, y.coefficient);
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), atom_before);
    }
  }
  return DimForm::from_terms(0, std::move(terms));
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.variable_ == b.variable_) return a.constant_ <=> b.constant_;
  const auto left = DimForm::terms(a);
  const auto right = DimForm::terms(b);
  return std::lexicographical_compare_three_way(
      left.begin(), left.end(), right.begin(), right.end(),
      [](const Monomial& x, const Monomial& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient
                                              : compare_factors(x, y);
      });
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

}  // namespace linnet
