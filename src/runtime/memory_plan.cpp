#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace linnet {
namespace {

// The spans of steps in which a slot is in use, from first step to last.
using Schedule = std::map<size_t, size_t>;

bool is_free(const Schedule& schedule, const Lifetime& lifetime) {
  const auto later = schedule.upper_bound(lifetime.last);
  return later == schedule.begin() || std::prev(later)->second < lifetime.first;
}

}  // namespace

// Largest first, each into the first slot that is free: small tensors then fill the gaps between
// large ones, and never make a slot grow.
std::vector<int> assign_slots(std::span<const Lifetime> lifetimes) {
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-lifetimes[i].typical_bytes, i); });

  std::vector<Schedule> slots;
  std::vector<int> assignment(lifetimes.size());
  for (const size_t tensor : order) {
    const Lifetime& lifetime = lifetimes[tensor];
    auto slot =
        std::ranges::find_if(slots, [&](const Schedule& s) { return is_free(s, lifetime); });
    if (slot == slots.end()) slot = slots.emplace(slots.end());
    slot->emplace(lifetime.first, lifetime.last);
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
