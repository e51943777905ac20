#include "audio/voice_renderer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "audio/pitch_tracker.h"

namespace linnet {
namespace {

constexpr size_t kLanes = RealFft::kBatch;
constexpr double kTurn = 2 * std::numbers::pi;

constexpr double kHighestHarmonic = 0.48;  // of the rate
// Higher harmonics come later by this much for each Hz, as a glottis is no perfect click. It lowers
// the peaks, and the buzz of deep notes.
constexpr double kDispersionSeconds = 0.4e-6;
constexpr float kPhaseFollowing = 0.15F;  // of the way, in a frame
constexpr double kMaxFormantGain = 10;

using Floats = float __attribute__((vector_size(16)));
constexpr int kWidth = 4;

// `place` is in bins.
float value_at(std::span<const float> spectrum, double place) {
  place = std::min(place, spectrum.size() - 1.0);
  const size_t bin = std::min(static_cast<size_t>(place), spectrum.size() - 2);
  return spectrum[bin] + static_cast<float>(place - bin) * (spectrum[bin + 1] - spectrum[bin]);
}

// In a line between the middles of the bands, and none at the bottom, where it would only rumble.
double noise_at(const VoiceFrame& frame, double hertz) {
  constexpr std::array<double, VoiceFrame::kBands + 1> kMiddles = {400,  900,  1500,
                                                                   2750, 4500, 7000};
  if (hertz <= kMiddles.front()) return 0;
  if (hertz >= kMiddles.back()) return frame.noise.back();
  const size_t band = std::ranges::upper_bound(kMiddles, hertz) - kMiddles.begin() - 1;
  const double share = (hertz - kMiddles[band]) / (kMiddles[band + 1] - kMiddles[band]);
  const double below = band == 0 ? 0 : frame.noise[band - 1];
  return below + share * (frame.noise[band] - below);
}

}  // namespace

VoiceRenderer::VoiceRenderer(int sample_rate, const Options& options)
    : sample_rate_(sample_rate),
      hop_(pitch_frame_samples(sample_rate)),
      formant_ratio_(std::exp2(options.formant / 12)),
      size_(std::bit_ceil(size_t{4} * hop_)),
      fft_(size_),
      batch_(fft_),
      filters_((size_ / 2 + 1) * kLanes),
      white_(2 * hop_),
      mix_begin_(-static_cast<int64_t>(size_)),
      limiter_(sample_rate, options.ceiling) {
  for (int at = 0; at < 2 * hop_; ++at) {
    window_.push_back(0.5 - 0.5 * std::cos(std::numbers::pi * at / hop_));
  }
}

float* VoiceRenderer::mix_at(int64_t position, size_t count) {
  const auto offset = static_cast<size_t>(position - mix_begin_);
  mix_.resize(std::max(mix_.size(), offset + count));
  return &mix_[offset];
}

// A phase that jumps from frame to frame is heard as a shaky pitch.
void VoiceRenderer::follow_phase(const VoiceFrame& frame) {
  if (last_.real.empty()) phase_ = frame.phase;
  for (size_t bin = 0; bin < phase_.size(); ++bin) {
    phase_[bin] += kPhaseFollowing * (frame.phase[bin] - phase_[bin]);
  }
}

// Harmonics that are further apart than the frame's own would miss the formants between them, so
// each takes the mean of the envelope over that excess.
VoiceRenderer::Harmonics VoiceRenderer::harmonics_of(const VoiceFrame& frame,
                                                     const Manner& manner) {
  Harmonics harmonics = {.pitch = manner.pitch};
  if (manner.pitch == 0 || manner.gain == 0) return harmonics;
  follow_phase(frame);
  const size_t bins = frame.power.size();
  sums_.resize(bins + 1);
  for (size_t bin = 0; bin < bins; ++bin) sums_[bin + 1] = sums_[bin] + frame.power[bin];
  const auto sum_before = [&](double place) {
    const size_t bin = std::min(static_cast<size_t>(place), bins - 1);
    return sums_[bin] + (place - bin) * frame.power[bin];
  };
  const double bins_per_hertz = 2.0 * (bins - 1) / sample_rate_;
  const double spacing = manner.pitch / formant_ratio_ * bins_per_hertz;
  const double width = std::max(spacing - frame.pitch * bins_per_hertz, 1.0);
  const auto count = static_cast<int>(kHighestHarmonic * sample_rate_ / manner.pitch);
  for (int number = 1; number <= count; ++number) {
    const double hertz = number * manner.pitch;
    const double place = number * spacing;
    const double low = std::max(place + 0.5 - width / 2, 0.0);
    const double power = (sum_before(low + width) - sum_before(low)) / width;
    const double periodic = 1 - manner.breath * noise_at(frame, hertz / formant_ratio_);
    const double share = manner.pitch / formant_ratio_ / sample_rate_;
    const double amplitude = 2 * manner.gain * std::sqrt(std::max(power * periodic * share, 0.0));
    const double delay = kDispersionSeconds * hertz / 2;
    const auto phase = static_cast<float>(value_at(phase_, place) - kTurn * hertz * delay);
    harmonics.real.push_back(amplitude * std::cos(phase));
    harmonics.imaginary.push_back(amplitude * std::sin(phase));
  }
  return harmonics;
}

// From the last frame to this one. The harmonics' sum is a polynomial in the first one's rotation,
// and the two frames' are faded into each other.
void VoiceRenderer::add_harmonics(Harmonics next) {
  if (frames_ > 0 && (!last_.real.empty() || !next.real.empty())) {
    const double from = last_.pitch > 0 ? last_.pitch : next.pitch;
    const double to = next.pitch > 0 ? next.pitch : from;
    const auto turns_at = [&](double at) {
      return turns_ + at * (from + (to - from) * at / (2 * hop_)) / sample_rate_;
    };
    const size_t count = std::max(last_.real.size(), next.real.size());
    const size_t own_count = next.real.size();
    for (Harmonics* harmonics : {&last_, &next}) {
      harmonics->real.resize(count);
      harmonics->imaginary.resize(count);
    }
    float* mix = mix_at((frames_ - 1) * hop_, hop_);
    for (int first = 0; first < hop_; first += kWidth) {
      Floats cos{}, sin{}, share{};
      for (int lane = 0; lane < kWidth; ++lane) {
        const auto angle = static_cast<float>(kTurn * turns_at(first + lane));
        cos[lane] = std::cos(angle);
        sin[lane] = std::sin(angle);
        share[lane] = window_[std::min(first + lane, hop_)];
      }
      Floats real{}, imaginary{};
      for (size_t index = count; index-- > 0;) {
        real += last_.real[index] + share * (next.real[index] - last_.real[index]);
        imaginary +=
            last_.imaginary[index] + share * (next.imaginary[index] - last_.imaginary[index]);
        const Floats turned = real * cos - imaginary * sin;
        imaginary = real * sin + imaginary * cos;
        real = turned;
      }
      for (int lane = 0; lane < std::min(kWidth, hop_ - first); ++lane)
        mix[first + lane] += real[lane];
    }
    turns_ = std::fmod(turns_at(hop_), 1);
    next.real.resize(own_count);
    next.imaginary.resize(own_count);
  }
  last_ = std::move(next);
}

// A grain is white noise under the envelope, or the frame's own samples with their envelope moved.
void VoiceRenderer::queue_grain(const VoiceFrame& frame, const Manner& manner) {
  std::copy_n(white_.begin() + hop_, hop_, white_.begin());
  constexpr double kMiddle = std::minstd_rand::max() / 2.0;
  for (float& sample : std::span(white_).last(hop_)) {
    sample = std::numbers::sqrt3 * (random_() / kMiddle - 1);  // of variance 1
  }
  const std::span<const float> source = manner.pitch > 0 ? white_ : frame.samples;
  const size_t lane = grains_++;
  const size_t margin = size_ / 2 - hop_;
  for (size_t at = 0; at < size_; ++at) {
    const bool is_inside = at >= margin && at < size_ - margin;
    batch_.signals[at * kLanes + lane] = is_inside ? source[at - margin] * window_[at - margin] : 0;
  }
  const double step = 2.0 * (frame.power.size() - 1) / size_;
  for (size_t bin = 0; bin <= size_ / 2; ++bin) {
    double power = value_at(frame.power, bin * step / formant_ratio_) / formant_ratio_;
    if (manner.pitch > 0) {
      power *= manner.breath *
               noise_at(frame, static_cast<double>(bin) * sample_rate_ / size_ / formant_ratio_);
    } else {
      power =
          std::min(power / value_at(frame.power, bin * step), kMaxFormantGain * kMaxFormantGain);
    }
    filters_[bin * kLanes + lane] = manner.gain * std::sqrt(static_cast<float>(power));
  }
}

void VoiceRenderer::add_grains() {
  fft_.forward(batch_);
  for (size_t at = 0; at < filters_.size(); ++at) {
    batch_.real[at] *= filters_[at];
    batch_.imaginary[at] *= filters_[at];
  }
  fft_.inverse(batch_);
  for (size_t lane = 0; lane < grains_; ++lane) {
    const int64_t frame = frames_ - static_cast<int64_t>(grains_ - lane);
    float* mix = mix_at(frame * hop_ - static_cast<int64_t>(size_ / 2), size_);
    for (size_t at = 0; at < size_; ++at) mix[at] += batch_.signals[at * kLanes + lane];
  }
  grains_ = 0;
}

// What spreads to before the first frame is left out.
void VoiceRenderer::give_until(int64_t position, std::vector<float>& output) {
  const int64_t first = std::max<int64_t>(mix_begin_, 0);
  if (position <= first) return;
  const auto count = static_cast<size_t>(position - first);
  limiter_.add({mix_at(first, count), count}, output);
  mix_.erase(mix_.begin(), mix_.begin() + (position - mix_begin_));
  mix_begin_ = position;
}

void VoiceRenderer::add(const VoiceFrame& frame, const Manner& manner, std::vector<float>& output) {
  add_harmonics(harmonics_of(frame, manner));
  queue_grain(frame, manner);
  ++frames_;
  if (grains_ < kLanes) return;
  add_grains();
  give_until(frames_ * hop_ - static_cast<int64_t>(size_ / 2), output);
}

void VoiceRenderer::finish(std::vector<float>& output) {
  add_grains();
  give_until((frames_ - 1) * hop_, output);
  limiter_.finish(output);
}

}  // namespace linnet
