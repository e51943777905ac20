#pragma once

#include <cstdint>

namespace linnet {

// docs/speech.md has what each costs and gains.
enum class Quality : uint8_t {
  kFast,      // speaks a clause at a time, which starts sooner but breaks a sentence's melody
  kBalanced,  // a sentence at a time
  kHigh,      // the same with plain sums, which round less, and alike for any chunks and threads
};

}  // namespace linnet
