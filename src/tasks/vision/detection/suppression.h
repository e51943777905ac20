#pragma once

#include "tasks/vision/detection/candidates.h"

namespace linnet::vision {

// At most `count`, the best first. One that overlaps a better one of its class by more than
// `overlap` is dropped.
std::vector<Candidate> suppress_overlaps(std::vector<Candidate> candidates, float overlap,
                                         size_t count);

}  // namespace linnet::vision
