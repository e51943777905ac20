#include "runtime/memory_plan.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

namespace linnet {
namespace {

// The slots of one memory, as the leaves of a tree. A search passes over each subtree that it
// knows to be busy, so that thousands of tensors which are alive together take no quadratic time.
class SlotTree {
 public:
  explicit SlotTree(size_t tensors) : uses_(std::bit_ceil(tensors)), busy_(2 * uses_.size()) {}

  // Takes the first slot under `node` that is free for the whole lifetime.
  std::optional<size_t> take(const Lifetime& lifetime, size_t node = 1) {
    const std::optional<Span>& busy = busy_[node];
    if (busy && busy->first <= lifetime.last && lifetime.first <= busy->last) return std::nullopt;
    if (node >= uses_.size()) return take_leaf(lifetime, node);

    std::optional<size_t> slot = take(lifetime, 2 * node);
    if (!slot) slot = take(lifetime, 2 * node + 1);
    const std::optional<Span>& left = busy_[2 * node];
    const std::optional<Span>& right = busy_[2 * node + 1];
    if (left && right) {
      busy_[node] = Span{std::max(left->first, right->first), std::min(left->last, right->last)};
    }
    return slot;
  }

 private:
  struct Span {
    size_t first = 0;
    size_t last = 0;
  };

  std::optional<size_t> take_leaf(const Lifetime& lifetime, size_t node) {
    const size_t slot = node - uses_.size();
    const auto later = uses_[slot].upper_bound(lifetime.last);
    if (later != uses_[slot].begin() && std::prev(later)->second >= lifetime.first) {
      busy_[node] = Span{std::prev(later)->first, std::prev(later)->second};
      return std::nullopt;
    }
    uses_[slot].emplace(lifetime.first, lifetime.last);
    busy_[node] = Span{lifetime.first, lifetime.last};
    return slot;
  }

  std::vector<std::map<size_t, size_t>> uses_;  // of each slot, from the first step to the last
  // For a leaf, the use that was met last. Above, the latest start and the earliest end of those
  // below, unless a slot there is unused.
  std::vector<std::optional<Span>> busy_;
};

}  // namespace

// Largest first, each into the first slot that is free: small tensors then fill the gaps between
// large ones, and never make a slot grow.
std::vector<int> assign_slots(std::span<const Lifetime> lifetimes) {
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-lifetimes[i].typical_bytes, i); });

  SlotTree host(lifetimes.size());
  SlotTree device(lifetimes.size());
  std::map<std::pair<bool, std::optional<size_t>>, int> numbers;  // both memories share one series
  std::vector<int> assignment(lifetimes.size());
  for (const size_t tensor : order) {
    const Lifetime& lifetime = lifetimes[tensor];
    const std::optional<size_t> slot = (lifetime.is_on_device ? device : host).take(lifetime);
    const auto next = static_cast<int>(numbers.size());
    assignment[tensor] = numbers.try_emplace({lifetime.is_on_device, slot}, next).first->second;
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
