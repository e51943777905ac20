#include "tasks/vision/detection/suppression.h"

#include <algorithm>
#include <tuple>

namespace linnet::vision {

std::vector<Candidate> suppress_overlaps(std::vector<Candidate> candidates, float overlap,
                                         size_t count) {
  // A heap orders only as many as are looked at.
  const auto is_worse = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.score, b.id, b.box.top, b.box.left) <
           std::tie(b.score, a.id, a.box.top, a.box.left);
  };
  std::ranges::make_heap(candidates, is_worse);
  std::vector<Candidate> kept;
  while (!candidates.empty() && kept.size() < count) {
    std::ranges::pop_heap(candidates, is_worse);
    const Candidate& next = candidates.back();
    const auto hides = [&](const Candidate& better) {
      return better.id == next.id && better.box.overlap(next.box) > overlap;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(next);
    candidates.pop_back();
  }
  return kept;
}

}  // namespace linnet::vision
