// The envelope follows Morise's CheapTrick (2015): a window of three periods makes the power
// independent of where in a period it lies, and smoothing by the pitch removes the harmonics.
#include "audio/frame_meter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "audio/pitch_tracker.h"

namespace linnet {
namespace {

constexpr double kPi = std::numbers::pi;

constexpr double kEnvelopePeriods = 3;
constexpr double kNoisePeriods = 2.5;
constexpr double kSharpening = 0.15;  // gives formants back what the smoothing takes
constexpr double kLeastPower = 1e-13;
constexpr double kChanceCoherence = 0.25;  // of noise, in so short a window

// The sines and cosines of an angle's multiples, without calling either for each.
struct Rotation {
  explicit Rotation(double step) : step_cos(std::cos(step)), step_sin(std::sin(step)) {}

  void advance() {
    const double turned = cos * step_cos - sin * step_sin;
    sin = cos * step_sin + sin * step_cos;
    cos = turned;
  }

  const double step_cos;
  const double step_sin;
  double cos = 1;
  double sin = 0;
};

}  // namespace

// The lowest voices get a little less than their three periods, which halves the transforms.
size_t FrameMeter::transform_size(int sample_rate) {
  return std::bit_ceil(static_cast<size_t>(std::max(sample_rate / 24, 16)));
}

FrameMeter::FrameMeter(const RealFft& fft, int sample_rate)
    : fft_(fft),
      sample_rate_(sample_rate),
      hop_(pitch_frame_samples(sample_rate)),
      size_(transform_size(sample_rate)),
      batch_(fft),
      samples_(size_),
      sums_(size_ / 2 + 2) {}

double FrameMeter::period_of(const VoiceFrame& frame) const {
  return std::max(sample_rate_ / (frame.pitch > 0 ? frame.pitch : VoiceFrame::kUsualPitch), 2.0);
}

// Under a Hann window of unit energy.
void FrameMeter::load(size_t lane, const SampleWindow& input, int64_t center, double length) {
  const size_t half = std::clamp<size_t>(std::lround(length / 2), 2, size_ / 2);
  input.copy(center - static_cast<int64_t>(half), std::span(samples_).first(2 * half));
  const double scale = 0.5 / std::sqrt(0.75 * half);
  Rotation angle(kPi / half);
  for (size_t at = 0; at < half; ++at, angle.advance()) {
    batch_.signals[at * kBatch + lane] = samples_[at] * scale * (1 - angle.cos);
    batch_.signals[(at + half) * kBatch + lane] = samples_[at + half] * scale * (1 + angle.cos);
  }
  for (size_t at = 2 * half; at < size_; ++at) batch_.signals[at * kBatch + lane] = 0;
}

// This lane and the next. Only the size of each band's correlation counts, so a period that is a
// little off does no harm.
void FrameMeter::compare_lanes(size_t lane, VoiceFrame& frame) const {
  size_t bin = 0;
  for (size_t band = 0; band < VoiceFrame::kBands; ++band) {
    const bool is_last = band + 1 == VoiceFrame::kBands;
    const double top = is_last ? 1 : VoiceFrame::kBandStarts[band + 1] / sample_rate_;
    const size_t end = std::min(static_cast<size_t>(top * size_), size_ / 2) + 1;
    std::complex<double> shared;
    double early_power = kLeastPower;
    double late_power = kLeastPower;
    for (; bin < end; ++bin) {
      const double* re = &batch_.real[bin * kBatch + lane];
      const double* im = &batch_.imaginary[bin * kBatch + lane];
      shared += std::complex(re[0] * re[1] + im[0] * im[1], im[0] * re[1] - re[0] * im[1]);
      early_power += re[0] * re[0] + im[0] * im[0];
      late_power += re[1] * re[1] + im[1] * im[1];
    }
    const double coherence = std::abs(shared) / std::sqrt(early_power * late_power);
    frame.noise[band] = std::clamp((1 - coherence) / (1 - kChanceCoherence), 0.0, 1.0);
  }
}

// What is periodic is the same a period later. A frame takes two lanes, so there are one or two.
void FrameMeter::measure_noise(const SampleWindow& input, int64_t first,
                               std::span<VoiceFrame> frames) {
  for (VoiceFrame& frame : frames) frame.noise.fill(1);
  if (frames.front().pitch == 0 && frames.back().pitch == 0) return;
  for (size_t lane = 0; lane < kBatch; ++lane) {
    const size_t index = std::min(lane / 2, frames.size() - 1);
    const double period = period_of(frames[index]);
    const int64_t early = (first + static_cast<int64_t>(index)) * hop_ - std::lround(period / 2);
    load(lane, input, lane % 2 == 0 ? early : early + std::lround(period),
         std::max(kNoisePeriods * period, 3.0 * hop_));
  }
  fft_.forward(batch_);
  for (size_t index = 0; index < frames.size(); ++index) {
    if (frames[index].pitch > 0) compare_lanes(2 * index, frames[index]);
  }
}

// Replaces the lane's spectrum with the logarithm of its power, averaged over two thirds of the
// pitch. Nothing is known below the first harmonic, so it is level there. Returns the whole power.
double FrameMeter::smooth_to_logarithm(size_t lane, double period) {
  const int bins = static_cast<int>(size_ / 2) + 1;
  for (int bin = 0; bin < bins; ++bin) {
    const double re = batch_.real[bin * kBatch + lane];
    const double im = batch_.imaginary[bin * kBatch + lane];
    sums_[bin + 1] = sums_[bin] + re * re + im * im;
  }
  const auto sum_before = [&](double place) {
    const int whole = std::min(static_cast<int>(place), bins - 1);
    return sums_[whole] + (place - whole) * (sums_[whole + 1] - sums_[whole]);
  };
  const double spacing = size_ / period;
  for (int bin = 0; bin < bins; ++bin) {
    const double middle = std::max<double>(bin, 0.75 * spacing) + 0.5;
    const double low = std::max(middle - spacing / 3, 0.0);
    const double high = std::min<double>(middle + spacing / 3, bins);
    const double power = std::max((sum_before(high) - sum_before(low)) / (high - low), kLeastPower);
    batch_.real[bin * kBatch + lane] = std::log(static_cast<float>(power));
    batch_.imaginary[bin * kBatch + lane] = 0;
  }
  return sums_.back() + kLeastPower;
}

// Takes the pitch out of the lane's cepstrum. It also folds it onto positive times, which makes
// the imaginary part of its transform the minimum phase.
void FrameMeter::lifter(size_t lane, double period) {
  const double step = kPi / period;
  Rotation angle(step);
  for (int at = 1; at < static_cast<int>(size_ / 2); ++at) {
    angle.advance();
    const double sharpening = 1 + 4 * kSharpening * angle.sin * angle.sin;
    batch_.signals[at * kBatch + lane] *= 2 * sharpening * angle.sin / (step * at);
  }
  for (size_t at = size_ / 2; at < size_; ++at) batch_.signals[at * kBatch + lane] = 0;
}

void FrameMeter::measure_envelopes(const SampleWindow& input, int64_t first,
                                   std::span<VoiceFrame> frames) {
  std::array<double, kBatch> periods{};
  std::array<double, kBatch> totals{};
  for (size_t lane = 0; lane < kBatch; ++lane) {
    periods[lane] = period_of(frames[std::min(lane, frames.size() - 1)]);
    load(lane, input, (first + static_cast<int64_t>(lane)) * hop_,
         kEnvelopePeriods * periods[lane]);
  }
  fft_.forward(batch_);
  for (size_t lane = 0; lane < kBatch; ++lane)
    totals[lane] = smooth_to_logarithm(lane, periods[lane]);
  fft_.inverse(batch_);
  for (size_t lane = 0; lane < kBatch; ++lane) lifter(lane, periods[lane]);
  fft_.forward(batch_);

  for (size_t lane = 0; lane < frames.size(); ++lane) {
    VoiceFrame& frame = frames[lane];
    for (size_t bin = 0; bin < frame.power.size(); ++bin) {
      frame.power[bin] = std::exp(static_cast<float>(batch_.real[bin * kBatch + lane]));
      frame.phase[bin] = batch_.imaginary[bin * kBatch + lane] / 2;
    }
    // The harmonics stand for the spectrum from half the pitch up.
    const auto lowest = frame.power.begin() + std::lround(size_ / periods[lane] / 2);
    const auto scale =
        static_cast<float>(totals[lane] / std::accumulate(lowest, frame.power.end(), 0.0));
    for (float& power : frame.power) power *= scale;
  }
}

void FrameMeter::measure(const SampleWindow& input, int64_t first, std::span<VoiceFrame> frames) {
  for (int64_t index = 0; index < std::ssize(frames); ++index) {
    input.copy((first + index - 1) * hop_, frames[index].samples);
    if (index % 2 != 0) continue;
    measure_noise(input, first + index,
                  frames.subspan(index, std::min<size_t>(frames.size() - index, 2)));
  }
  measure_envelopes(input, first, frames);
}

}  // namespace linnet
