#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace linnet {
namespace {

struct Slot {
  bool is_on_device = false;
  std::map<size_t, size_t> uses;  // spans of steps, from the first to the last
};

bool is_free(const Slot& slot, const Lifetime& lifetime) {
  if (slot.is_on_device != lifetime.is_on_device) return false;
  const auto later = slot.uses.upper_bound(lifetime.last);
  return later == slot.uses.begin() || std::prev(later)->second < lifetime.first;
}

}  // namespace

// Largest first, each into the first slot that is free: small tensors then fill the gaps between
// large ones, and never make a slot grow.
std::vector<int> assign_slots(std::span<const Lifetime> lifetimes) {
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-lifetimes[i].typical_bytes, i); });

  std::vector<Slot> slots;
  std::vector<int> assignment(lifetimes.size());
  for (const size_t tensor : order) {
    const Lifetime& lifetime = lifetimes[tensor];
    auto slot = std::ranges::find_if(slots, [&](const Slot& s) { return is_free(s, lifetime); });
    if (slot == slots.end()) slot = slots.insert(slots.end(), {lifetime.is_on_device});
    slot->uses.emplace(lifetime.first, lifetime.last);
    assignment[tensor] = static_cast<int>(slot - slots.begin());
  }
  return assignment;
}

// The spare quarter saves growing for each longer input.
bool make_room(Buffer& slot, size_t bytes) {
  constexpr size_t kMaxSpare = size_t{64} << 20;
  if (slot.data() != nullptr && slot.size() >= bytes) return false;
  slot = {};
  slot = Buffer(bytes + std::min(bytes / 4, kMaxSpare));
  return true;
}

}  // namespace linnet
