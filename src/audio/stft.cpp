#include "audio/stft.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "audio/pcm.h"
#include "base/error.h"
#include "base/memory_limit.h"
#include "base/noise.h"

namespace linnet {
namespace {

constexpr int kBatch = RealFft::kBatch;
constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kMaxElements = 1e12;
constexpr double kTiny = std::numeric_limits<float>::min();

template <typename T>
std::vector<T> zeros(int64_t rows, int64_t columns = 1) {
  check_between("the size of the result", static_cast<double>(rows) * static_cast<double>(columns),
                0, kMaxElements);
  check_memory_for(rows * columns * sizeof(T));
  return std::vector<T>(rows * columns);
}

int checked_size(const StftOptions& options) {
  check_between("the size of the transform", options.size, 1, StftOptions::kMaxSize);
  return options.size;
}

std::vector<double> window_of(const StftOptions& options) {
  const std::vector<double>& custom = options.custom_window;
  const int64_t size = custom.empty() ? options.window_size : std::ssize(custom);
  if (size != 0)
    check_between("the size of the window", static_cast<double>(size), 1, options.size);
  if (!std::ranges::all_of(custom, [](double value) { return std::isfinite(value); })) {
    fail(ErrorCode::kInvalidArgument, "the window has a value that is not finite");
  }
  if (!custom.empty()) return custom;
  return make_window(options.window, size != 0 ? options.window_size : options.size);
}

int64_t frames_in(size_t values, int bins) {
  if (values % bins != 0) {
    fail(ErrorCode::kInvalidArgument, "{} values are not whole frames of {} bins", values, bins);
  }
  return static_cast<int64_t>(values / bins);
}

// std::norm goes by way of a square root.
double squared(std::complex<double> value) {
  return value.real() * value.real() + value.imag() * value.imag();
}

// The value at a position outside the signal.
float beyond(std::span<const float> signal, int64_t position, PadMode mode) {
  const int64_t last = std::ssize(signal) - 1;
  if (mode == PadMode::kZeros) return 0;
  if (mode == PadMode::kEdge || last == 0) return position < 0 ? signal.front() : signal.back();
  const int64_t folded = std::abs(position) % (2 * last);
  return signal[std::min(folded, 2 * last - folded)];
}

}  // namespace

std::vector<double> make_window(Window window, int size) {
  std::vector<double> values(size, 1);
  if (size == 1) return values;
  for (int i = 0; i < size; ++i) {
    const double angle = kTurn * i / size;
    if (window == Window::kHann) values[i] = 0.5 - 0.5 * std::cos(angle);
    if (window == Window::kHamming) values[i] = 0.54 - 0.46 * std::cos(angle);
    if (window == Window::kBlackman) {
      values[i] = 0.42 - 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle);
    }
  }
  return values;
}

Stft::Stft(const StftOptions& options)
    : size_(checked_size(options)),
      hop_(options.hop),
      padding_(options.padding.value_or(size_ / 2)),
      pad_mode_(options.pad_mode),
      window_(size_),
      fft_(size_) {
  const std::vector<double> window = window_of(options);
  if (hop_ == 0) hop_ = std::max(static_cast<int>(window.size()) / 4, 1);
  check_between("the hop", hop_, 1, StftOptions::kMaxSize);
  check_between("the padding", padding_, 0, StftOptions::kMaxSize);
  const double scale = options.normalized ? 1 / std::sqrt(size_) : 1;
  const size_t margin = (size_ - window.size()) / 2;
  for (size_t i = 0; i < window.size(); ++i) window_[margin + i] = window[i] * scale;
}

int64_t Stft::frames(int64_t samples) const {
  const int64_t spare = samples + 2 * padding_ - size_;
  return samples == 0 || spare < 0 ? 0 : 1 + spare / hop_;
}

int64_t Stft::samples(int64_t frames) const {
  return frames == 0 ? 0 : std::max<int64_t>((frames - 1) * hop_ + size_ - 2 * padding_, 0);
}

// Calls store(bin, frame, value) for each element of the spectrum.
template <typename Store>
void Stft::analyze(std::span<const float> signal, Store store) const {
  const int64_t length = std::ssize(signal);
  const int64_t count = frames(length);
  RealFft::Batch batch(fft_);
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t used = std::min<int64_t>(kBatch, count - first);
    for (int64_t lane = 0; lane < used; ++lane) {
      const int64_t start = (first + lane) * hop_ - padding_;
      for (int64_t i = 0; i < size_; ++i) {
        const int64_t at = start + i;
        const float sample = at >= 0 && at < length ? signal[at] : beyond(signal, at, pad_mode_);
        batch.signals[i * kBatch + lane] = window_[i] * sample;
      }
    }
    fft_.forward(batch);
    for (int64_t bin = 0; bin < bins(); ++bin) {
      for (int64_t lane = 0; lane < used; ++lane) {
        const int64_t at = bin * kBatch + lane;
        store(bin, first + lane, std::complex(batch.real[at], batch.imaginary[at]));
      }
    }
  }
}

std::vector<std::complex<float>> Stft::forward(std::span<const float> signal) const {
  check_finite(signal, "the signal");
  const int64_t count = frames(std::ssize(signal));
  auto spectrum = zeros<std::complex<float>>(bins(), count);
  analyze(signal, [&](int64_t bin, int64_t frame, std::complex<double> value) {
    spectrum[bin * count + frame] = value;
  });
  return spectrum;
}

std::vector<float> Stft::magnitudes(std::span<const float> signal, double power) const {
  check_between("the power", power, 0.1, 10);
  check_finite(signal, "the signal");
  const int64_t count = frames(std::ssize(signal));
  auto result = zeros<float>(bins(), count);
  analyze(signal, [&](int64_t bin, int64_t frame, std::complex<double> point) {
    double value = squared(point);
    if (power != 2) value = power == 1 ? std::sqrt(value) : std::pow(value, power / 2);
    result[bin * count + frame] = static_cast<float>(value);
  });
  return result;
}

// What undoes the overlap of the windows, for each sample.
std::vector<double> Stft::gains(int64_t frames, int64_t length) const {
  auto sums = zeros<double>(length);
  for (int64_t frame = 0; frame < frames; ++frame) {
    const int64_t start = frame * hop_ - padding_;
    const int64_t end = std::min<int64_t>(size_, length - start);
    for (int64_t i = std::max<int64_t>(-start, 0); i < end; ++i) {
      sums[start + i] += window_[i] * window_[i];
    }
  }
  // A window's ends may be rounding errors rather than zeros.
  const double peak = std::ranges::max(window_, {}, [](double value) { return std::abs(value); });
  for (double& sum : sums) sum = sum > 1e-28 * peak * peak ? 1 / sum : 0;
  return sums;
}

// Gets each element of `count` frames from load(bin, frame).
template <typename Load>
std::vector<float> Stft::synthesize(int64_t count, std::span<const double> gains, Load load) const {
  const int64_t length = std::ssize(gains);
  auto signal = zeros<float>(length);
  RealFft::Batch batch(fft_);
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t used = std::min<int64_t>(kBatch, count - first);
    for (int64_t bin = 0; bin < bins(); ++bin) {
      for (int64_t lane = 0; lane < used; ++lane) {
        const std::complex<float> value = load(bin, first + lane);
        batch.real[bin * kBatch + lane] = value.real();
        batch.imaginary[bin * kBatch + lane] = value.imag();
      }
    }
    fft_.inverse(batch);
    for (int64_t lane = 0; lane < used; ++lane) {
      const int64_t start = (first + lane) * hop_ - padding_;
      const int64_t end = std::min<int64_t>(size_, length - start);
      for (int64_t i = std::max<int64_t>(-start, 0); i < end; ++i) {
        signal[start + i] +=
            static_cast<float>(batch.signals[i * kBatch + lane] * window_[i] * gains[start + i]);
      }
    }
  }
  return signal;
}

std::vector<float> Stft::inverse(std::span<const std::complex<float>> spectrum,
                                 std::optional<int64_t> length) const {
  check_finite({reinterpret_cast<const float*>(spectrum.data()), 2 * spectrum.size()},
               "the spectrum");
  const int64_t count = frames_in(spectrum.size(), bins());
  return synthesize(count, gains(count, length.value_or(samples(count))),
                    [&](int64_t bin, int64_t frame) { return spectrum[bin * count + frame]; });
}

// The fast form of Perraudin, Balazs and Sondergaard (2013).
std::vector<float> Stft::griffin_lim(std::span<const float> magnitudes,
                                     const GriffinLimOptions& options) const {
  check_finite(magnitudes, "the spectrogram");
  check_between("the number of iterations", options.iterations, 0,
                GriffinLimOptions::kMaxIterations);
  check_between("the momentum", options.momentum, 0, 1);
  const int64_t count = frames_in(magnitudes.size(), bins());
  const std::vector<double> gain = gains(count, samples(count));

  struct Point {
    float magnitude;
    std::complex<float> estimate, previous;
  };
  auto points = zeros<Point>(count, bins());  // in the order of use, unlike the magnitudes
  const auto point_at = [&](int64_t bin, int64_t frame) -> Point& {
    return points[frame * bins() + bin];
  };
  const NoiseKey key = NoiseKey::of(options.seed, 0);
  for (int64_t i = 0; i < std::ssize(magnitudes); ++i) {
    const double turns = options.random_phase ? std::ldexp(threefry(key, i)[0], -32) : 0;
    const std::complex<float> phase = std::polar(1.0F, static_cast<float>(kTurn * turns));
    point_at(i / count, i % count) = {magnitudes[i], magnitudes[i] * phase};
  }

  const double lag = options.momentum / (1 + options.momentum);
  const auto estimate = [&](int64_t bin, int64_t frame) { return point_at(bin, frame).estimate; };
  const auto improve = [&](int64_t bin, int64_t frame, std::complex<double> rebuilt) {
    Point& point = point_at(bin, frame);
    const std::complex<double> ahead = rebuilt - lag * std::complex<double>(point.previous);
    point.estimate = ahead * (point.magnitude / (std::sqrt(squared(ahead)) + kTiny));
    point.previous = rebuilt;
  };
  for (int iteration = 0; iteration < options.iterations; ++iteration) {
    analyze(synthesize(count, gain, estimate), improve);
  }
  return synthesize(count, gain, estimate);
}

}  // namespace linnet
