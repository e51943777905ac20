// What an operator declares about itself. Passes decide from profiles, never from names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "ir/access.h"

namespace linnet {

struct Node;

// What kind of work an operator is.
enum class Structure : uint8_t {
  kPointwise,     // each output element comes from the same position of its broadcast inputs
  kView,          // reads input 0 through an AxisMap
  kReshape,       // the same elements in the same order, so it shares its input's memory
  kDataMovement,  // copies elements without looking at them
  kContraction,   // sums of products
  kReduction,
  kRescaledStreaming,
  kSummaryState,
  kWeightedAggregation,
  kScan,
  kGenerator,  // makes elements from its attributes or from scalars
  kRandom,     // depends on the session's seed, so it is never folded or merged
};

// The boundary of legal rewrites.
enum class Preservation : uint8_t {
  kOrder,              // sums may be split, regrouped or computed by a fast algorithm
  kRepresentation,     // layout and precision may change, and a result need not be stored
  kSummaryState,       // may run in chunks that carry a small state
  kRescaling,          // partial results may be rescaled, as in online softmax
  kRematerialization,  // may be computed again in place of being stored
};

std::string_view name_of(Preservation preservation);

template <typename Enum>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> members) {
    for (const Enum member : members) bits_ |= bit(member);
  }

  constexpr bool has(Enum member) const { return (bits_ & bit(member)) != 0; }
  constexpr void add(Enum member) { bits_ |= bit(member); }
  constexpr void remove(Enum member) { bits_ &= ~bit(member); }
  constexpr void keep_common(EnumSet other) { bits_ &= other.bits_; }

 private:
  static constexpr uint32_t bit(Enum member) { return 1U << static_cast<unsigned>(member); }

  uint32_t bits_ = 0;
};

// The default allows nothing.
struct Profile {
  EnumSet<Structure> computation_structures;
  EnumSet<Preservation> preservation_classes;
  // How `node` reads its input number `input` along axis `axis` of its output. Null: all of it.
  Access (*access)(const Node& node, size_t input, size_t axis) = nullptr;
  std::vector<std::string_view> possible_primitives;  // building blocks a backend may pick from
  std::vector<std::string_view> pipeline;             // the stages, in order
  std::string_view summary;                           // one sentence, for people
};

}  // namespace linnet
