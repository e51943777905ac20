// Mel filterbanks and spectrograms, with librosa's conventions and defaults.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audio/stft.h"

namespace linnet {

enum class MelScale : uint8_t { kSlaney, kHtk };
enum class MelNorm : uint8_t { kSlaney, kNone };  // triangles of equal area, or of height 1
enum class MelLog : uint8_t { kNone, kNatural, kBase10, kDecibels };

struct MelOptions {
  static constexpr int kMaxBands = 4096;

  int sample_rate = 22050;
  int bands = 80;
  double low_hz = 0;
  double high_hz = 0;  // 0 means half the rate
  MelScale scale = MelScale::kSlaney;
  MelNorm norm = MelNorm::kSlaney;
  double power = 2;  // of the magnitudes; most vocoders use 1
  MelLog log = MelLog::kNone;
  double log_floor = 1e-10;  // smaller values are raised to this before the logarithm
  double log_range = 0;      // unless 0, results are raised to within this of the largest
};

// Mel spectrograms are [bands, frames], row-major. Immutable, so threads may share one.
class MelSpectrogram {
 public:
  MelSpectrogram(const StftOptions& stft, const MelOptions& options);

  const Stft& stft() const { return stft_; }
  const MelOptions& options() const { return options_; }
  int bands() const { return options_.bands; }

  std::vector<float> filterbank() const;  // [bands, bins]

  std::vector<float> forward(std::span<const float> signal) const;

  // Undoes the logarithm, the filters and the power: gives magnitudes, [bins, frames], none
  // negative, whose mel spectrogram is close to `mel`. Each frame depends on that frame alone.
  // Stft::griffin_lim turns them into sound.
  std::vector<float> to_magnitudes(std::span<const float> mel) const;

  // One triangle: the weights of the bins from `first` on.
  struct Filter {
    size_t first = 0;
    std::vector<double> weights;
  };

 private:
  Stft stft_;
  MelOptions options_;
  std::vector<Filter> filters_;
};

}  // namespace linnet
