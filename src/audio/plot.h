#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "audio/stft.h"

namespace linnet {

// A picture of a sound.
class Plot {
 public:
  virtual ~Plot() = default;

  // Mono samples, cut anywhere.
  virtual void add(std::span<const float> samples) = 0;

  // A PNG file of all that has been added.
  virtual std::vector<std::byte> png() const = 0;
};

// Draws a waveform above its spectrogram. It holds a few megabytes, however long the sound.
class AudioPlot final : public Plot {
 public:
  explicit AudioPlot(int sample_rate);  // reports a missing libpng now

  void add(std::span<const float> samples) override;
  void add(std::span<const int16_t> samples);
  std::vector<std::byte> png() const override;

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
