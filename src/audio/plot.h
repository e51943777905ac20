#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "audio/stft.h"

namespace linnet {

// Draws a waveform above its spectrogram. It holds a few megabytes, however long the sound.
class AudioPlot {
 public:
  explicit AudioPlot(int sample_rate);  // reports a missing libpng now

  // Mono samples, cut anywhere.
  void add(std::span<const float> samples);
  void add(std::span<const int16_t> samples);

  // A PNG file of all that has been added.
  std::vector<std::byte> png() const;

  // A summary of a stretch of time, in a bounded number of columns. When they run out,
  // neighbours merge, and each then stands for twice as many steps.
  class Columns {
   public:
    enum class Merge : uint8_t { kMean, kMax };

    Columns(size_t rows, Merge merge) : rows_(rows), merge_(merge) {}

    void add(std::span<const float> step);
    // The `rows` values for a part of the whole, whose ends are from 0 to 1.
    std::vector<float> between(double from, double to) const;

   private:
    float merged(float a, float b) const;

    size_t rows_;
    Merge merge_;
    int64_t steps_ = 0;
    int64_t steps_per_column_ = 1;
    std::vector<float> values_;  // [columns, rows]: sums or maxima
  };

 private:
  size_t analyze(std::span<const float> samples, Columns& powers) const;

  int sample_rate_;
  Stft stft_;
  int64_t samples_ = 0;
  std::vector<float> pending_;  // from the start of the next frame
  Columns peaks_;               // the largest sample, and the largest negated one
  Columns powers_;              // by bin
};

}  // namespace linnet
