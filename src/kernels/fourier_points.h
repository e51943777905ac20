// A convolution by Fourier transform takes tiles of kFourierLength rows. Like Toom-Cook's, each
// becomes "points" that need one real product each: the two real bins, and for every other bin
// a + ib its parts a, b and a + b, from whose three products the complex one follows.
//
// The points come in groups whose weights share their arithmetic. Group g has the bins g + 1 and
// kFourierLength / 2 - (g + 1). The last has the middle bin, and then the real ones.
#pragma once

namespace linnet::kernels {

inline constexpr int kFourierLength = 32;  // twice that saves a sixth, but overflows the L2 cache
inline constexpr int kFourierPoints = 3 * kFourierLength / 2 - 1;
inline constexpr int kFourierGroups = kFourierLength / 4;
inline constexpr int kFourierGroupPoints = 6;
inline constexpr int kMaxFourierTaps = 24;

}  // namespace linnet::kernels
