// The envelope follows Morise's CheapTrick (2015): a window of three periods makes the power
// independent of where in a period it lies, and smoothing by the pitch removes the harmonics.
#include "audio/voice_analyzer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

namespace linnet {
namespace {

constexpr size_t kLanes = RealFft::kBatch;
constexpr double kPi = std::numbers::pi;

constexpr double kWindowPeriods = 3;
constexpr double kSharpening = 0.15;  // gives formants back what the smoothing takes
constexpr double kLeastPower = 1e-13;
constexpr double kChanceCoherence = 0.25;  // of noise, in so short a window
constexpr float kLargestSample = 1000;

// The sines and cosines of the multiples of an angle, without calling either for each.
class Rotation {
 public:
  Rotation(double start, double step)
      : now_(std::polar(1.0, start)), step_(std::polar(1.0, step)) {}

  double cos() const { return now_.real(); }
  double sin() const { return now_.imag(); }
  void advance() {
    now_ = {cos() * step_.real() - sin() * step_.imag(),
            cos() * step_.imag() + sin() * step_.real()};
  }

 private:
  std::complex<double> now_;
  std::complex<double> step_;
};

}  // namespace

// The lowest voices get a little less than their three periods, which halves the transforms.
VoiceAnalyzer::VoiceAnalyzer(int sample_rate)
    : sample_rate_(sample_rate),
      hop_(pitch_frame_samples(sample_rate)),
      size_(std::bit_ceil(static_cast<size_t>(std::max(sample_rate / 24, 16)))),
      fft_(size_),
      batch_(fft_),
      tracker_(sample_rate, kLowestPitch, kHighestPitch) {}

double VoiceAnalyzer::period_of(const VoiceFrame& frame) const {
  return std::max(sample_rate_ / (frame.pitch > 0 ? frame.pitch : kUnvoicedPitch), 2.0);
}

// Under a Hann window of unit energy.
void VoiceAnalyzer::load(size_t lane, int64_t center, double length) {
  const size_t half = std::clamp<size_t>(std::lround(length / 2), 2, size_ / 2);
  const std::span<const float> samples = input_.read(center - static_cast<int64_t>(half), 2 * half);
  const double scale = 1 / std::sqrt(0.75 * half);
  Rotation angle(0, kPi / half);
  for (size_t at = 0; at < samples.size(); ++at, angle.advance()) {
    batch_.signals[at * kLanes + lane] = samples[at] * scale * (0.5 - 0.5 * angle.cos());
  }
  for (size_t at = samples.size(); at < size_; ++at) batch_.signals[at * kLanes + lane] = 0;
}

// What is periodic is the same a period later. Only the size of each band's correlation counts, so
// a period that is a little off does no harm. A frame takes two lanes.
void VoiceAnalyzer::measure_noise(std::span<VoiceFrame> frames) {
  const int64_t first = frame_;
  for (size_t index = 0; index < frames.size(); ++index) frames[index].noise.fill(1);
  for (size_t pair = 0; pair < frames.size(); pair += 2) {
    const std::span<VoiceFrame> both =
        frames.subspan(pair, std::min<size_t>(frames.size() - pair, 2));
    if (both.front().pitch == 0 && both.back().pitch == 0) continue;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t index = std::min(lane / 2, both.size() - 1);
      const double period = period_of(both[index]);
      const int64_t early =
          (first + static_cast<int64_t>(pair + index)) * hop_ - std::lround(period / 2);
      load(lane, lane % 2 == 0 ? early : early + std::lround(period),
           std::max(2.5 * period, 3.0 * hop_));
    }
    fft_.forward(batch_);
    for (size_t index = 0; index < both.size(); ++index) {
      if (both[index].pitch == 0) continue;
      size_t bin = 0;
      for (size_t band = 0; band < VoiceFrame::kBands; ++band) {
        const bool is_last = band + 1 == VoiceFrame::kBands;
        const double top = is_last ? sample_rate_ : VoiceFrame::kBandStarts[band + 1];
        std::complex<double> shared;
        double early_power = kLeastPower;
        double late_power = kLeastPower;
        for (; bin <= size_ / 2 && static_cast<double>(bin) * sample_rate_ < top * size_; ++bin) {
          const double* re = &batch_.real[bin * kLanes + 2 * index];
          const double* im = &batch_.imaginary[bin * kLanes + 2 * index];
          shared += std::complex(re[0] * re[1] + im[0] * im[1], im[0] * re[1] - re[0] * im[1]);
          early_power += re[0] * re[0] + im[0] * im[0];
          late_power += re[1] * re[1] + im[1] * im[1];
        }
        const double coherence = std::abs(shared) / std::sqrt(early_power * late_power);
        both[index].noise[band] = std::clamp((1 - coherence) / (1 - kChanceCoherence), 0.0, 1.0);
      }
    }
  }
}

// The lane's power, averaged over two thirds of the pitch. Nothing is known below the first
// harmonic, so it is level there.
void VoiceAnalyzer::smooth_spectrum(size_t lane, double period, std::span<double> spectrum) {
  const size_t bins = spectrum.size();
  sums_.resize(bins + 1);
  for (size_t bin = 0; bin < bins; ++bin) {
    const double re = batch_.real[bin * kLanes + lane];
    const double im = batch_.imaginary[bin * kLanes + lane];
    sums_[bin + 1] = sums_[bin] + re * re + im * im;
  }
  const auto sum_before = [&](double place) {
    const auto whole = std::min(static_cast<size_t>(place), bins - 1);
    return sums_[whole] + (place - whole) * (sums_[whole + 1] - sums_[whole]);
  };
  const double spacing = size_ / period;
  for (size_t bin = 0; bin < bins; ++bin) {
    const double middle = std::max<double>(bin, 0.75 * spacing) + 0.5;
    const double low = middle - spacing / 3;
    const double high = std::min<double>(middle + spacing / 3, bins);
    spectrum[bin] = (sum_before(high) - sum_before(low)) / (high - low) + kLeastPower;
  }
}

// Takes the pitch out of the lane's cepstrum. It also folds it onto positive times, which makes
// the imaginary part of its transform the minimum phase.
void VoiceAnalyzer::lifter(size_t lane, double period) {
  const double step = kPi / period;
  Rotation angle(step, step);
  for (size_t at = 1; at < size_ / 2; ++at, angle.advance()) {
    const double sharpening = 1 + 4 * kSharpening * angle.sin() * angle.sin();
    batch_.signals[at * kLanes + lane] *= 2 * sharpening * angle.sin() / (step * at);
  }
  for (size_t at = size_ / 2; at < size_; ++at) batch_.signals[at * kLanes + lane] = 0;
}

void VoiceAnalyzer::measure_envelopes(std::span<VoiceFrame> frames) {
  const size_t bins = size_ / 2 + 1;
  std::array<double, kLanes> periods{};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    periods[lane] = period_of(frames[std::min(lane, frames.size() - 1)]);
    load(lane, (frame_ + static_cast<int64_t>(lane)) * hop_, kWindowPeriods * periods[lane]);
  }
  fft_.forward(batch_);

  std::array<double, kLanes> totals{};
  std::vector<double> spectrum(bins);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    smooth_spectrum(lane, periods[lane], spectrum);
    totals[lane] = sums_.back() + kLeastPower;
    for (size_t bin = 0; bin < bins; ++bin) {
      batch_.real[bin * kLanes + lane] = std::log(static_cast<float>(spectrum[bin]));
      batch_.imaginary[bin * kLanes + lane] = 0;
    }
  }
  fft_.inverse(batch_);
  for (size_t lane = 0; lane < kLanes; ++lane) lifter(lane, periods[lane]);
  fft_.forward(batch_);

  for (size_t lane = 0; lane < frames.size(); ++lane) {
    VoiceFrame& frame = frames[lane];
    frame.power.resize(bins);
    frame.phase.resize(bins);
    for (size_t bin = 0; bin < bins; ++bin) {
      frame.power[bin] = std::exp(static_cast<float>(batch_.real[bin * kLanes + lane]));
      frame.phase[bin] = batch_.imaginary[bin * kLanes + lane] / 2;
    }
    // The harmonics stand for the spectrum from half the pitch up.
    const auto first = frame.power.begin() + std::lround(size_ / periods[lane] / 2);
    const auto scale =
        static_cast<float>(totals[lane] / std::accumulate(first, frame.power.end(), 0.0));
    for (float& power : frame.power) power *= scale;
  }
}

// Makes `count` frames, a batch at a time.
void VoiceAnalyzer::analyze(size_t count, std::vector<VoiceFrame>& frames) {
  for (size_t done = 0; done < count; done += kLanes) {
    const size_t lanes = std::min(count - done, kLanes);
    for (size_t lane = 0; lane < lanes; ++lane) {
      const std::span<const float> samples =
          input_.read((frame_ + static_cast<int64_t>(lane) - 1) * hop_, 2 * hop_);
      frames.push_back(
          {.pitch = pitches_[done + lane], .samples = {samples.begin(), samples.end()}});
    }
    measure_noise(std::span(frames).last(lanes));
    measure_envelopes(std::span(frames).last(lanes));
    frame_ += static_cast<int64_t>(lanes);
  }
  pitches_.erase(pitches_.begin(), pitches_.begin() + count);
  input_.drop_before(frame_ * hop_ - static_cast<int64_t>(size_));
}

// The tracker lags by more than the windows reach.
void VoiceAnalyzer::add(std::span<const float> samples, std::vector<VoiceFrame>& frames) {
  std::vector<float> sane(samples.begin(), samples.end());
  for (float& sample : sane) sample = std::abs(sample) < kLargestSample ? sample : 0;
  input_.add(sane);
  tracker_.add(sane, pitches_);
  analyze(pitches_.size() / kLanes * kLanes, frames);
}

void VoiceAnalyzer::finish(std::vector<VoiceFrame>& frames) {
  tracker_.finish(pitches_);
  analyze(pitches_.size(), frames);
}

}  // namespace linnet
