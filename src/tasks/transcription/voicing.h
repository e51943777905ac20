#pragma once

#include <span>

namespace linnet {

// Whether the sound has a pitch that a voice could have, for as long as a short vowel. Hiss, breath
// and bumps have none, but music and some hums do.
bool has_pitch(std::span<const float> samples, int sample_rate);

}  // namespace linnet
