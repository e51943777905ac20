// The canonical form of a Dim, for dim.cpp and symbols.cpp: a constant plus a sorted sum of
// products of atoms.
#pragma once

#include <span>
#include <vector>

#include "ir/dim.h"

namespace linnet {

// A symbol, or an operation that polynomials cannot express.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };

  Kind kind = Kind::kSymbol;
  SymbolId symbol = 0;
  Dim a;
  Dim b;
};

struct Monomial {
  int64_t coefficient = 1;
  std::vector<std::shared_ptr<const Atom>> factors;  // sorted
};

struct Polynomial {
  std::vector<Monomial> terms;  // the highest degree first; none is constant or zero
  size_t hash = 0;
  int64_t atom_count = 0;
};

struct DimForm {
  static int64_t offset(const Dim& dim) { return dim.constant_; }
  static std::span<const Monomial> terms(const Dim& dim);
  static const Atom* as_atom(const Dim& dim);  // null unless the Dim is exactly one atom

  static Dim from_terms(int64_t offset, std::vector<Monomial> terms);
  static Dim from_atom(Atom atom);
};

}  // namespace linnet
