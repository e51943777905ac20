#include "audio/frame_player.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "audio/frame_meter.h"
#include "audio/pitch_tracker.h"

namespace linnet {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

constexpr double kHighestHarmonic = 0.48;  // of the rate
// Higher harmonics come later by this much for each Hz, as a glottis is no perfect click. It lowers
// the peaks, and the buzz of deep notes.
constexpr double kDispersionSeconds = 0.4e-6;
constexpr double kMostPowerRestored = 100;  // to a note that is above the first formant
constexpr float kMostPowerGained = 100;     // where a formant is moved to

// Where each band's share of noise holds, after where there is none, as it would only rumble.
constexpr std::array<double, VoiceFrame::kBands + 1> kNoiseHz = {400, 900, 1500, 2750, 4500, 7000};

using Floats = float __attribute__((vector_size(16)));
constexpr int kWidth = 4;

// `place` is in bins.
float value_at(std::span<const float> spectrum, double place) {
  const int last = static_cast<int>(spectrum.size()) - 1;
  if (place >= last) return spectrum[last];
  const int bin = static_cast<int>(place);
  return spectrum[bin] + static_cast<float>(place - bin) * (spectrum[bin + 1] - spectrum[bin]);
}

}  // namespace

size_t FramePlayer::transform_size(int sample_rate) {
  return std::bit_ceil(size_t{4} * pitch_frame_samples(sample_rate));
}

FramePlayer::FramePlayer(const RealFft& fft, int sample_rate, double formant)
    : fft_(fft),
      sample_rate_(sample_rate),
      hop_(pitch_frame_samples(sample_rate)),
      size_(transform_size(sample_rate)),
      formant_ratio_(std::exp2(formant / 12)),
      batch_(fft),
      filters_((size_ / 2 + 1) * kBatch),
      sums_(FrameMeter::transform_size(sample_rate) / 2 + 2) {
  for (int at = 0; at < 2 * hop_; ++at) {
    window_.push_back(0.5 - 0.5 * std::cos(std::numbers::pi * at / hop_));
  }
  last_.real.resize(static_cast<size_t>(kHighestHarmonic * sample_rate / kLowestPitch) + 1);
  last_.imaginary = last_.real;
  next_ = last_;
}

float FramePlayer::noise_at(const VoiceFrame& frame, double hertz) const {
  hertz /= formant_ratio_;
  if (hertz <= kNoiseHz.front()) return 0;
  if (hertz >= kNoiseHz.back()) return frame.noise.back();
  size_t band = 0;
  while (hertz > kNoiseHz[band + 1]) ++band;
  const double share = (hertz - kNoiseHz[band]) / (kNoiseHz[band + 1] - kNoiseHz[band]);
  const double below = band == 0 ? 0 : frame.noise[band - 1];
  return below + share * (frame.noise[band] - below);
}

// Harmonics that are further apart than the frame's own would miss the formants between them, so
// each takes the mean of the envelope over that excess.
void FramePlayer::find_harmonics(const FramePart& part, Harmonics& harmonics) {
  std::fill_n(harmonics.real.begin(), harmonics.count, 0);
  std::fill_n(harmonics.imaginary.begin(), std::exchange(harmonics.count, 0), 0);
  if (!part.has_harmonics()) return;
  const VoiceFrame& frame = part.frame;
  const VoiceManner& manner = part.manner;
  const auto bins = static_cast<int>(frame.power.size());
  for (int bin = 0; bin < bins; ++bin) sums_[bin + 1] = sums_[bin] + frame.power[bin];
  const auto sum_before = [&](double place) {
    const int bin = std::min(static_cast<int>(place), bins - 1);
    return sums_[bin] + (place - bin) * frame.power[bin];
  };
  const double bins_per_hertz = 2.0 * (bins - 1) / sample_rate_;
  const double spacing = manner.pitch / formant_ratio_ * bins_per_hertz;
  const double width = std::max(spacing - frame.pitch * bins_per_hertz, 1.0);
  const auto power_of = [&](size_t index) {
    const double low = std::max((index + 1) * spacing + 0.5 - width / 2, 0.0);
    return std::max(sum_before(low + width) - sum_before(low), 0.0) / width;
  };
  harmonics.count = static_cast<size_t>(kHighestHarmonic * sample_rate_ / manner.pitch);
  // The frame stays as loud, wherever the harmonics fall.
  double sampled = 1e-20;
  for (size_t index = 0; index < harmonics.count; ++index) sampled += power_of(index) * spacing;
  const double own_pitch = frame.pitch > 0 ? frame.pitch : VoiceFrame::kUsualPitch;
  const double whole =
      sums_[bins] - sum_before(std::min<double>(own_pitch * bins_per_hertz / 2, bins));
  const double share = std::min(whole / sampled, kMostPowerRestored) * spacing / (2 * (bins - 1));
  for (size_t index = 0; index < harmonics.count; ++index) {
    const double hertz = (index + 1) * manner.pitch;
    const double place = (index + 1) * spacing;
    const double periodic = 1 - manner.breath * noise_at(frame, hertz);
    const double amplitude =
        2 * manner.gain * std::sqrt(std::max(power_of(index) * periodic * share, 0.0));
    const double lag = kTurn * kDispersionSeconds * hertz * hertz / 2;
    const auto phase = static_cast<float>(value_at(frame.phase, place) - lag);
    harmonics.real[index] = amplitude * std::cos(phase);
    harmonics.imaginary[index] = amplitude * std::sin(phase);
  }
}

double FramePlayer::turns_after(const VoiceManner& from, const VoiceManner& to,
                                double samples) const {
  const double first = from.pitch > 0 ? from.pitch : to.pitch;
  const double last = to.pitch > 0 ? to.pitch : first;
  return samples * (first + (last - first) * samples / (2 * hop_)) / sample_rate_;
}

// From one frame to the next. The harmonics' sum is a polynomial in the first one's rotation, and
// the two frames' coefficients fade into each other.
void FramePlayer::add_harmonics(const FramePart& from, const FramePart& to, float* mix) const {
  const size_t count = std::max(last_.count, next_.count);
  for (int first = 0; first < hop_ && count > 0; first += kWidth) {
    Floats cos{}, sin{}, share{};
    for (int lane = 0; lane < kWidth; ++lane) {
      const double turns = from.turns + turns_after(from.manner, to.manner, first + lane);
      const auto angle = static_cast<float>(kTurn * turns);
      cos[lane] = std::cos(angle);
      sin[lane] = std::sin(angle);
      share[lane] = window_[std::min(first + lane, hop_)];
    }
    Floats real{}, imaginary{};
    for (size_t index = count; index-- > 0;) {
      real += last_.real[index] + share * (next_.real[index] - last_.real[index]);
      imaginary +=
          last_.imaginary[index] + share * (next_.imaginary[index] - last_.imaginary[index]);
      const Floats turned = real * cos - imaginary * sin;
      imaginary = real * sin + imaginary * cos;
      real = turned;
    }
    for (int lane = 0; lane < std::min(kWidth, hop_ - first); ++lane)
      mix[first + lane] += real[lane];
  }
}

// A grain is white noise under the envelope, or the frame's own samples with their envelope moved.
void FramePlayer::load_grain(size_t lane, const FramePart& part) {
  const VoiceFrame& frame = part.frame;
  const size_t margin = size_ / 2 - hop_;
  for (size_t at = 0; at < window_.size(); ++at) {
    batch_.signals[(margin + at) * kBatch + lane] = frame.samples[at] * window_[at];
  }
  const double step = 2.0 * (frame.power.size() - 1) / size_;
  const double bin_hertz = static_cast<double>(sample_rate_) / size_;
  const double shrinking = 1 / formant_ratio_;
  for (int bin = 0; bin <= static_cast<int>(size_ / 2); ++bin) {
    float power = value_at(frame.power, bin * step * shrinking) * shrinking;
    if (part.manner.pitch > 0) {
      power *= part.manner.breath * noise_at(frame, bin * bin_hertz);
    } else {
      power = std::min(power / value_at(frame.power, bin * step), kMostPowerGained);
    }
    filters_[bin * kBatch + lane] = part.manner.gain * std::sqrt(power);
  }
}

void FramePlayer::add_grains(std::span<const FramePart> parts, std::span<float> mix) {
  if (std::ranges::none_of(parts, [](const FramePart& part) { return part.manner.gain > 0; }))
    return;
  std::ranges::fill(batch_.signals, 0);
  std::ranges::fill(filters_, 0);
  for (size_t lane = 0; lane < parts.size(); ++lane) {
    if (parts[lane].manner.gain > 0) load_grain(lane, parts[lane]);
  }
  fft_.forward(batch_);
  for (size_t at = 0; at < filters_.size(); ++at) {
    batch_.real[at] *= filters_[at];
    batch_.imaginary[at] *= filters_[at];
  }
  fft_.inverse(batch_);
  for (size_t lane = 0; lane < parts.size(); ++lane) {
    for (size_t at = 0; at < size_; ++at)
      mix[lane * hop_ + at] += batch_.signals[at * kBatch + lane];
  }
}

void FramePlayer::play(std::span<const FramePart> parts, std::span<float> mix) {
  find_harmonics(parts.front(), next_);
  for (size_t index = 1; index < parts.size(); ++index) {
    std::swap(last_, next_);
    find_harmonics(parts[index], next_);
    add_harmonics(parts[index - 1], parts[index], &mix[size_ / 2 + index * hop_ - 2 * hop_]);
  }
  add_grains(parts.subspan(1), mix);
}

}  // namespace linnet
