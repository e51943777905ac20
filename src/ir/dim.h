#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace linnet {

using SymbolId = int32_t;

struct Polynomial;

// An integer expression over symbols: a size, or an element of a small integer tensor.
//
// It is immutable and kept in one canonical form (dim_form.h), so `==` means "equal for all values
// of the symbols", while `!=` means only "not known to be equal". Arithmetic throws on overflow.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  static Dim symbol(SymbolId id);

  bool is_constant() const { return variable_ == nullptr; }
  std::optional<int64_t> constant() const {
    return is_constant() ? std::optional(constant_) : std::nullopt;
  }
  std::optional<SymbolId> as_symbol() const;

  // `symbols` is indexed by SymbolId. Division by zero gives 0: a requirement reports the cause.
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return is_constant() ? constant_ : evaluate_variable(symbols);
  }

  void for_each_symbol(const std::function<void(SymbolId)>& visit) const;
  Dim substitute(const std::function<Dim(SymbolId)>& replacement) const;
  std::string to_string(const std::function<std::string(SymbolId)>& name) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

  // An arbitrary total order, for sorting and maps. Symbols::bounds compares magnitudes.
  friend std::strong_ordering compare(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b) { return std::is_eq(compare(a, b)); }
  size_t hash() const;

  // How many symbols and functions it mentions, nested ones included: the cost of walking it.
  int64_t complexity() const;

 private:
  friend struct DimForm;
  int64_t evaluate_variable(std::span<const int64_t> symbols) const;

  int64_t constant_;
  std::shared_ptr<const Polynomial> variable_;
};

using Dims = std::vector<Dim>;

Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);

// These know nothing of the symbols' ranges. Symbols::min and Symbols::max simplify further.
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

// b where a is 1, and otherwise a. Symbols::broadcast also checks that the two fit.
Dim broadcast(const Dim& a, const Dim& b);

Dim product(std::span<const Dim> dims);

}  // namespace linnet
