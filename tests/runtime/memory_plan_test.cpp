#include "runtime/memory_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

namespace linnet::testing {
namespace {

// For tensors that are in order of size already.
std::vector<int> first_free_slots(const std::vector<Lifetime>& lifetimes) {
  std::vector<std::vector<Lifetime>> slots;
  std::vector<int> assignment;
  for (const Lifetime& lifetime : lifetimes) {
    const auto clashes = [&](const Lifetime& other) {
      return other.is_on_device != lifetime.is_on_device ||
             (other.first <= lifetime.last && lifetime.first <= other.last);
    };
    size_t slot = 0;
    while (slot < slots.size() && std::ranges::any_of(slots[slot], clashes)) ++slot;
    if (slot == slots.size()) slots.emplace_back();
    slots[slot].push_back(lifetime);
    assignment.push_back(static_cast<int>(slot));
  }
  return assignment;
}

TEST(MemoryPlan, EachTensorTakesTheFirstFreeSlot) {
  std::mt19937 random(7);
  for (size_t count = 0; count < 200; ++count) {
    const size_t longest = 1 + random() % 60;
    std::vector<Lifetime> lifetimes;
    for (size_t index = 0; index < count; ++index) {
      const size_t first = random() % 50;
      const size_t last = random() % 10 == 0 ? SIZE_MAX : first + random() % longest;
      lifetimes.push_back({first, last, 1, count % 2 == 0 && random() % 3 == 0});
    }
    ASSERT_EQ(assign_slots(lifetimes), first_free_slots(lifetimes)) << count;
  }
}

}  // namespace
}  // namespace linnet::testing
