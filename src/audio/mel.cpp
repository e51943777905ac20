#include "audio/mel.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "audio/pcm.h"
#include "base/error.h"

namespace linnet {
namespace {

using Filter = MelSpectrogram::Filter;

// Slaney's scale is linear up to 1 kHz, and then takes 27 steps for each factor of 6.4.
constexpr double kKneeHz = 1000;
constexpr double kKneeMel = 15;
constexpr double kSteps = 27;
constexpr double kFactor = 6.4;

double to_mel(double hz, MelScale scale) {
  if (scale == MelScale::kHtk) return 2595 * std::log10(1 + hz / 700);
  if (hz < kKneeHz) return hz * kKneeMel / kKneeHz;
  return kKneeMel + kSteps * std::log(hz / kKneeHz) / std::log(kFactor);
}

double to_hz(double mel, MelScale scale) {
  if (scale == MelScale::kHtk) return 700 * (std::pow(10, mel / 2595) - 1);
  if (mel < kKneeMel) return mel * kKneeHz / kKneeMel;
  return kKneeHz * std::pow(kFactor, (mel - kKneeMel) / kSteps);
}

// What the natural logarithm is multiplied by.
double log_factor(MelLog log) {
  if (log == MelLog::kNatural) return 1;
  return (log == MelLog::kDecibels ? 10 : 1) / std::numbers::ln10;
}

MelOptions checked(MelOptions options) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  check_rate_and_channels(options.sample_rate, 1);
  if (options.high_hz == 0) options.high_hz = options.sample_rate / 2.0;
  check_between("the number of mel bands", options.bands, 1, MelOptions::kMaxBands);
  check_between("the highest frequency", options.high_hz, 1, options.sample_rate);
  check_between("the lowest frequency", options.low_hz, 0, options.high_hz - 1);
  check_between("the power", options.power, 0.1, 10);
  check_between("the logarithm's floor", options.log_floor, 1e-300, kLargest);
  check_between("the logarithm's range", options.log_range, 0, kLargest);
  return options;
}

std::vector<Filter> make_filters(const MelOptions& options, const Stft& stft) {
  const double low = to_mel(options.low_hz, options.scale);
  const double step = (to_mel(options.high_hz, options.scale) - low) / (options.bands + 1);
  const double bin_hz = static_cast<double>(options.sample_rate) / stft.size();
  std::vector<Filter> filters(options.bands);
  for (int band = 0; band < options.bands; ++band) {
    const double left = to_hz(low + band * step, options.scale);
    const double centre = to_hz(low + (band + 1) * step, options.scale);
    const double right = to_hz(low + (band + 2) * step, options.scale);
    const double height = options.norm == MelNorm::kSlaney ? 2 / (right - left) : 1;
    const int first = std::min(static_cast<int>(left / bin_hz) + 1, stft.bins());
    filters[band].first = first;
    for (int bin = first; bin < stft.bins() && bin * bin_hz < right; ++bin) {
      const double rising = (bin * bin_hz - left) / (centre - left);
      const double falling = (right - bin * bin_hz) / (right - centre);
      filters[band].weights.push_back(height * std::max(std::min(rising, falling), 0.0));
    }
  }
  return filters;
}

double overlap(const Filter& lower, const Filter& upper) {
  double sum = 0;
  const size_t shift = upper.first - lower.first;
  for (size_t i = 0; i < upper.weights.size() && shift + i < lower.weights.size(); ++i) {
    sum += upper.weights[i] * lower.weights[shift + i];
  }
  return sum;
}

// Finds x >= 0 with F x = mel, for the filterbank F. Many do; this is a smooth one, found by
// projecting in turn onto the solutions and onto x >= 0, with Nesterov's momentum. Only
// neighbouring triangles overlap, so F F' is tridiagonal, and a projection takes linear time.
class Unmixer {
 public:
  Unmixer(std::span<const Filter> filters, size_t bins)
      : filters_(filters),
        multipliers_(filters.size()),
        inverse_pivots_(filters.size()),
        residual_(filters.size()),
        solution_(bins),
        ahead_(bins) {
    for (size_t band = 0; band < filters.size(); ++band) {
      double pivot = (1 + kRidge) * overlap(filters[band], filters[band]);
      if (band > 0) {
        const double shared = overlap(filters[band - 1], filters[band]);
        multipliers_[band] = shared * inverse_pivots_[band - 1];
        pivot -= shared * multipliers_[band];
      }
      inverse_pivots_[band] = pivot > 0 ? 1 / pivot : 0;  // a narrow band may hold no bin
    }
  }

  std::span<const double> solve(std::span<const double> mel) {
    std::ranges::fill(solution_, 0);
    std::ranges::fill(ahead_, 0);
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      project_ahead(mel);
      const double momentum = iteration / (iteration + 3.0);
      for (size_t bin = 0; bin < solution_.size(); ++bin) {
        const double next = std::max(ahead_[bin], 0.0);
        ahead_[bin] = next + momentum * (next - solution_[bin]);
        solution_[bin] = next;
      }
    }
    return solution_;
  }

 private:
  static constexpr int kIterations = 64;
  static constexpr double kRidge = 1e-3;  // bands narrower than a bin make F F' singular

  void project_ahead(std::span<const double> mel) {
    for (size_t band = 0; band < filters_.size(); ++band) {
      const auto& [first, weights] = filters_[band];
      double missing = mel[band];
      for (size_t i = 0; i < weights.size(); ++i) missing -= weights[i] * ahead_[first + i];
      residual_[band] = missing - (band > 0 ? multipliers_[band] * residual_[band - 1] : 0);
    }
    double from_above = 0;
    for (size_t band = filters_.size(); band-- > 0;) {
      const auto& [first, weights] = filters_[band];
      const double amount = residual_[band] * inverse_pivots_[band] - from_above;
      for (size_t i = 0; i < weights.size(); ++i) ahead_[first + i] += amount * weights[i];
      from_above = multipliers_[band] * amount;
    }
  }

  std::span<const Filter> filters_;
  std::vector<double> multipliers_, inverse_pivots_;  // F F' = L D L'
  std::vector<double> residual_, solution_, ahead_;
};

std::vector<float> zero_matrix(size_t rows, size_t columns) {
  std::vector<float> values;
  reserve_more(values, rows * columns);
  values.resize(rows * columns);
  return values;
}

}  // namespace

MelSpectrogram::MelSpectrogram(const StftOptions& stft, const MelOptions& options)
    : stft_(stft), options_(checked(options)), filters_(make_filters(options_, stft_)) {}

std::vector<float> MelSpectrogram::filterbank() const {
  std::vector<float> matrix = zero_matrix(filters_.size(), stft_.bins());
  for (size_t band = 0; band < filters_.size(); ++band) {
    const auto& [first, weights] = filters_[band];
    std::ranges::copy(weights, matrix.data() + band * stft_.bins() + first);
  }
  return matrix;
}

std::vector<float> MelSpectrogram::forward(std::span<const float> signal) const {
  const std::vector<float> spectrum = stft_.magnitudes(signal, options_.power);
  const size_t frames = spectrum.size() / stft_.bins();
  std::vector<float> mel = zero_matrix(filters_.size(), frames);
  for (size_t band = 0; band < filters_.size(); ++band) {
    const auto& [first, weights] = filters_[band];
    float* sums = mel.data() + band * frames;
    for (size_t i = 0; i < weights.size(); ++i) {
      const float* row = spectrum.data() + (first + i) * frames;
      const auto weight = static_cast<float>(weights[i]);
      for (size_t frame = 0; frame < frames; ++frame) sums[frame] += weight * row[frame];
    }
  }
  if (options_.log == MelLog::kNone || mel.empty()) return mel;

  const double factor = log_factor(options_.log);
  for (float& value : mel) {
    value = static_cast<float>(factor * std::log(std::max<double>(value, options_.log_floor)));
  }
  if (options_.log_range > 0) {
    const auto least = static_cast<float>(std::ranges::max(mel) - options_.log_range);
    for (float& value : mel) value = std::max(value, least);
  }
  return mel;
}

std::vector<float> MelSpectrogram::to_magnitudes(std::span<const float> mel) const {
  check_finite(mel, "the mel spectrogram");
  if (mel.size() % filters_.size() != 0) {
    fail(ErrorCode::kInvalidArgument, "{} values are not whole frames of {} mel bands", mel.size(),
         filters_.size());
  }
  const size_t frames = mel.size() / filters_.size();
  std::vector<float> magnitudes = zero_matrix(stft_.bins(), frames);
  Unmixer unmixer(filters_, stft_.bins());
  std::vector<double> column(filters_.size());
  for (size_t frame = 0; frame < frames; ++frame) {
    for (size_t band = 0; band < column.size(); ++band) {
      const double value = mel[band * frames + frame];
      column[band] =
          options_.log == MelLog::kNone ? value : std::exp(value / log_factor(options_.log));
    }
    const std::span<const double> powers = unmixer.solve(column);
    for (size_t bin = 0; bin < powers.size(); ++bin) {
      const double value =
          options_.power == 1 ? powers[bin] : std::pow(powers[bin], 1 / options_.power);
      if (!(value <= std::numeric_limits<float>::max())) {
        fail(ErrorCode::kInvalidArgument,
             "frame {} of the mel spectrogram is too large; check which logarithm it has", frame);
      }
      magnitudes[bin * frames + frame] = static_cast<float>(value);
    }
  }
  return magnitudes;
}

}  // namespace linnet
