// How a sentence is cut into chunks, and when the first may go.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace linnet {

// In seconds. Chunks start small, so that sound starts soon, and double, since each costs a pass
// over the weights.
struct Chunking {
  double first = 0.1;
  double longest = 3;
};

// In samples.
inline std::vector<int64_t> chunk_sizes(int64_t length, int64_t first, int64_t longest) {
  longest = std::max<int64_t>(longest, 1);
  std::vector<int64_t> sizes;
  for (int64_t size = first; length > 0; size *= 2) {
    size = std::clamp<int64_t>(size, 1, longest);
    // A short last chunk would fetch all the weights for little.
    sizes.push_back(length <= std::min(size * 3 / 2, longest) ? length : size);
    length -= sizes.back();
  }
  return sizes;
}

// Whether a listener with `in_hand` samples gets each of these chunks in time, if computing one
// takes `pace` times as long as playing it. A slow or busy machine does better to start late than
// to stutter.
inline bool keeps_ahead(std::span<const int64_t> sizes, double pace, double in_hand) {
  for (const int64_t size : sizes) {
    in_hand -= pace * static_cast<double>(size);
    if (in_hand < 0) return false;
    in_hand += static_cast<double>(size);
  }
  return true;
}

}  // namespace linnet
