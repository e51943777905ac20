#include "audio/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

namespace linnet {
namespace {

using Lanes = RealFft::Lanes;
using Complex = RealFft::Complex;

constexpr size_t kLanes = sizeof(Lanes) / sizeof(double);
static_assert(RealFft::kBatch == 2 * kLanes, "a lane holds one signal in each of its two parts");

Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
Complex operator*(const Complex& a, const Lanes& b) { return {a.re * b, a.im * b}; }
Complex operator*(const Complex& a, const Complex& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Complex times_i(const Complex& a) { return {-a.im, a.re}; }
Complex conjugate(const Complex& a) { return {a.re, -a.im}; }

// exp(-2 pi i numerator / denominator) in every lane.
Complex root(size_t numerator, size_t denominator) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator);
  return {Lanes{} + std::cos(angle), Lanes{} + std::sin(angle)};
}

// The four signals' values at `index`, as two complex numbers.
Complex load(const std::vector<double>& values, size_t index) {
  Complex result;
  std::memcpy(&result, &values[index * RealFft::kBatch], sizeof result);
  return result;
}

void store(std::vector<double>& values, size_t index, const Complex& value) {
  std::memcpy(&values[index * RealFft::kBatch], &value, sizeof value);
}

bool has_only_small_factors(size_t size) {
  for (const size_t factor : {2, 3, 5, 7}) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

template <size_t kRadix>
using Points = std::array<Complex, kRadix>;

// The transform of a few points. `roots` are those of that order.
template <size_t kRadix>
[[gnu::always_inline]] inline Points<kRadix> butterfly(const Points<kRadix>& x,
                                                       const Points<kRadix>& roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    const Complex even_sum = x[0] + x[2];
    const Complex even_difference = x[0] - x[2];
    const Complex odd_sum = x[1] + x[3];
    const Complex odd_difference = times_i(x[1] - x[3]);
    return {even_sum + odd_sum, even_difference - odd_difference, even_sum - odd_sum,
            even_difference + odd_difference};
  } else {
    // Outputs k and radix - k share their cosines, and have opposite sines.
    Points<kRadix> y;
    y[0] = x[0];
#pragma GCC unroll 4
    for (size_t k = 1; k <= kRadix / 2; ++k) {
      y[0] = y[0] + (x[k] + x[kRadix - k]);
      Complex cosines = x[0];
      Complex sines = {};
#pragma GCC unroll 4
      for (size_t j = 1; j <= kRadix / 2; ++j) {
        cosines = cosines + (x[j] + x[kRadix - j]) * roots[j * k % kRadix].re;
        sines = sines + (x[j] - x[kRadix - j]) * roots[j * k % kRadix].im;
      }
      y[k] = cosines + times_i(sines);
      y[kRadix - k] = cosines - times_i(sines);
    }
    return y;
  }
}

// One pass of Stockham's algorithm, which needs no reordering: cuts each of `stride` interleaved
// transforms into kRadix shorter ones. Returns the next stride.
template <size_t kRadix>
size_t run_pass(const Complex* in, Complex* out, std::span<const Complex> roots, size_t stride) {
  const size_t part = roots.size() / kRadix;
  Points<kRadix> own_roots;
  for (size_t k = 0; k < kRadix; ++k) own_roots[k] = roots[k * part];
  for (size_t first = 0; first < part; first += stride) {
    for (size_t i = 0; i < stride; ++i) {
      Points<kRadix> x;
#pragma GCC unroll 8
      for (size_t k = 0; k < kRadix; ++k) x[k] = in[first + i + k * part];
      const Points<kRadix> y = butterfly<kRadix>(x, own_roots);
      Complex* target = out + first * kRadix + i;
      target[0] = y[0];
#pragma GCC unroll 8
      for (size_t k = 1; k < kRadix; ++k) target[k * stride] = y[k] * roots[first * k];
    }
  }
  return stride * kRadix;
}

}  // namespace

RealFft::Batch::Batch(const RealFft& fft)
    : signals(fft.size_ * kBatch),
      real((fft.size_ / 2 + 1) * kBatch),
      imaginary(real.size()),
      data_(fft.length_),
      spare_(fft.length_) {}

RealFft::RealFft(size_t size)
    : size_(size), length_(has_only_small_factors(size) ? size : std::bit_ceil(2 * size - 1)) {
  for (size_t i = 0; i < length_; ++i) roots_.push_back(root(i, length_));
  if (length_ == size_) return;

  // Bluestein: the transform is a convolution with a chirp, which any longer transform can do.
  Batch batch(*this);
  const Lanes scale = Lanes{} + 1 / static_cast<double>(length_);
  for (size_t i = 0; i < size_; ++i) {
    chirp_.push_back(root(uint64_t{i} * i % (2 * size_), 2 * size_));
    batch.data_[i] = batch.data_[(length_ - i) % length_] = conjugate(chirp_[i]) * scale;
  }
  run_passes(batch);
  chirp_spectrum_ = std::move(batch.data_);
}

void RealFft::run_passes(Batch& batch) const {
  for (size_t stride = 1; stride < length_; batch.data_.swap(batch.spare_)) {
    const size_t left = length_ / stride;
    const auto pass = left % 4 == 0   ? run_pass<4>
                      : left % 2 == 0 ? run_pass<2>
                      : left % 3 == 0 ? run_pass<3>
                      : left % 5 == 0 ? run_pass<5>
                                      : run_pass<7>;
    stride = pass(batch.data_.data(), batch.spare_.data(), roots_, stride);
  }
}

// The complex transform of the first `size_` of the batch's data, in place.
void RealFft::transform(Batch& batch) const {
  if (chirp_.empty()) {
    run_passes(batch);
    return;
  }
  std::vector<Complex>& data = batch.data_;
  for (size_t i = 0; i < length_; ++i) data[i] = i < size_ ? data[i] * chirp_[i] : Complex{};
  run_passes(batch);
  for (size_t i = 0; i < length_; ++i) data[i] = conjugate(data[i] * chirp_spectrum_[i]);
  run_passes(batch);
  for (size_t i = 0; i < size_; ++i) data[i] = conjugate(data[i]) * chirp_[i];
}

// Two real signals a and b go through as a + ib, and their spectra's symmetry parts them again.
void RealFft::forward(Batch& batch) const {
  for (size_t i = 0; i < size_; ++i) batch.data_[i] = load(batch.signals, i);
  transform(batch);
  const Lanes half = Lanes{} + 0.5;
  for (size_t bin = 0; bin <= size_ / 2; ++bin) {
    const Complex& here = batch.data_[bin];
    const Complex& mirror = batch.data_[bin == 0 ? 0 : size_ - bin];
    store(batch.real, bin, (here + mirror) * half);
    store(batch.imaginary, bin, times_i(mirror - here) * half);
  }
}

// The forward transform of the mirrored spectrum is the inverse.
void RealFft::inverse(Batch& batch) const {
  for (size_t bin = 0; bin <= size_ / 2; ++bin) {
    const Complex real = load(batch.real, bin);
    if (bin == 0 || 2 * bin == size_) {  // a real signal has no imaginary part here
      batch.data_[bin] = real;
      continue;
    }
    const Complex imaginary = times_i(load(batch.imaginary, bin));
    batch.data_[bin] = real - imaginary;
    batch.data_[size_ - bin] = real + imaginary;
  }
  transform(batch);
  const Lanes scale = Lanes{} + 1 / static_cast<double>(size_);
  for (size_t i = 0; i < size_; ++i) store(batch.signals, i, batch.data_[i] * scale);
}

}  // namespace linnet
