#pragma once

namespace linnet {

struct SingingStyle {
  static constexpr double kMaxVibrato = 200;
  static constexpr double kMinVibratoRate = 1;
  static constexpr double kMaxVibratoRate = 12;
  static constexpr double kMaxGlide = 1;

  double vibrato = 25;        // cents to either side, once a note has been held for a while
  double vibrato_rate = 5.5;  // Hz
  double glide = 0.07;        // seconds from one note to the next
};

}  // namespace linnet
