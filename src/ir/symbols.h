#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/dim.h"

namespace linnet {

// Inclusive. The limits of int64_t stand for "unbounded".
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

// Something that a shape rule could not decide, checked as soon as its symbols have values.
struct Requirement {
  enum class Kind : uint8_t {
    kEqual,
    kAtLeast,    // a >= b
    kOneOrEqual  // a == 1 or a == b
  };

  Kind kind;
  Dim a;
  Dim b;
  std::string message;

  // Throws `message`, with the two values, unless it holds.
  void check(std::span<const int64_t> symbols, std::string_view context = {}) const;
};

// A graph's symbols, their ranges, and what is required of them.
class Symbols {
 public:
  Dim add_size(std::string name);     // from 0 to kMaxElements
  Dim add_integer(std::string name);  // any value
  Dim add(std::string name, Interval range);

  // The size itself if it is simple, and else a symbol that stands for it. Each crop or broadcast
  // mentions the size before it several times, so a deep graph's would grow exponentially.
  Dim abbreviate(const Dim& size);
  // What an abbreviation stands for, in earlier symbols; null for other symbols.
  const Dim* definition(SymbolId id) const;

  size_t size() const { return symbols_.size(); }
  const std::string& name(SymbolId id) const { return symbols_[id].name; }
  std::string to_string(const Dim& dim) const;
  std::string to_string(const Dims& dims) const;  // "[batch, 2*length - 1]"

  // What holds in every run that meets the requirements.
  Interval bounds(const Dim& dim) const;
  bool proves_at_least(const Dim& a, const Dim& b) const;
  Dim min(const Dim& a, const Dim& b) const;
  Dim max(const Dim& a, const Dim& b) const;

  // Does nothing if the requirement always holds, throws if it never does, and else records it.
  // `context` names the node, for the recorded message.
  void require(Requirement requirement, std::string_view context);
  const std::vector<Requirement>& requirements() const { return requirements_; }

  // For reading back a graph: these take what they are given on trust.
  void restore(std::string name, Interval range, std::optional<Dim> definition);
  void restore(Requirement requirement) { record(std::move(requirement)); }

  // Rewrites requirements and abbreviations after symbols have been found equal.
  void substitute(const std::function<Dim(SymbolId)>& replacement);

 private:
  struct Symbol {
    std::string name;
    Interval range;
    std::optional<Dim> definition;
  };

  bool always_holds(const Requirement& requirement) const;
  bool is_recorded(const Requirement& requirement) const;
  void record(Requirement requirement);
  void narrow_range(const Dim& not_negative);

  std::vector<Symbol> symbols_;
  std::unordered_multimap<size_t, SymbolId> abbreviations_by_hash_;
  std::vector<Requirement> requirements_;
  std::unordered_multimap<size_t, size_t> requirements_by_hash_;
};

}  // namespace linnet
