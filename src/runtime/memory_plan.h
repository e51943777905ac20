#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/buffer.h"

namespace linnet {

// A tensor that needs memory from step `first` to step `last`, inclusive.
struct Lifetime {
  size_t first = 0;
  size_t last = 0;
  double typical_bytes = 0;
  bool is_on_device = false;
};

// A slot number for each tensor, such that tensors which share one are in the same memory, and
// never alive together. Slots have no fixed size, so one plan serves every input length.
std::vector<int> assign_slots(std::span<const Lifetime> lifetimes);

// Lets a slot whose contents are dead hold `bytes`. True if that took new memory.
bool make_room(Buffer& slot, size_t bytes);

}  // namespace linnet
