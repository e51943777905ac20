#include "audio/pitch_tracker.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "audio/pcm.h"

namespace linnet {
namespace {

constexpr int kFramesPerSecond = 200;
constexpr size_t kPatience = 10;  // later frames that have a say in one

// Only the low harmonics are compared, as they are the most regular.
constexpr double kLeastCutoffHz = 1100;
constexpr double kShortestComparison = 0.015;  // seconds
constexpr double kPeriodsCompared = 1.5;

// Costs for each frame. A perfect likeness costs nothing, and none costs 1.
constexpr double kUnvoicedCost = 0.5;
constexpr double kCostOfLowerOctave = 0.04;  // since two periods are as alike as one
constexpr double kCostOfOctaveLeap = 1.2;
constexpr double kCostOfVoicingChange = 0.35;
constexpr double kQuietPower = 1e-6;  // -60 dB
constexpr double kHissShare = 0.02;   // of the power, in the low band

constexpr int kLanes = 8;

// `count` is a multiple of kLanes.
float dot(const float* a, const float* b, int count) {
  std::array<float, kLanes> sums{};
  for (int at = 0; at < count; at += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += a[at + lane] * b[at + lane];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

double mean_square(std::span<const float> samples) {
  return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0) /
         static_cast<double>(samples.size());
}

// `cutoff` is a share of the rate. The middle tap is at half of the size.
std::vector<float> low_pass(double cutoff) {
  const auto half = static_cast<int>(round_up(std::lround(1.5 / cutoff), kLanes / 2));
  std::vector<float> taps;
  for (int at = -half; at < half; ++at) {
    const double angle = 2 * std::numbers::pi * cutoff * at;
    const double window = 0.5 + 0.5 * std::cos(std::numbers::pi * at / half);
    taps.push_back(2 * cutoff * window * (at == 0 ? 1 : std::sin(angle) / angle));
  }
  return taps;
}

int compared_length(int period, double rate) {
  const double length = std::max(kPeriodsCompared * period, kShortestComparison * rate);
  return static_cast<int>(round_up(std::lround(length), kLanes));
}

double cost_of_step(double from, double to) {
  if (from == 0 || to == 0) return from == to ? 0 : kCostOfVoicingChange;
  return kCostOfOctaveLeap * std::abs(std::log2(to / from));
}

}  // namespace

int pitch_frame_samples(int sample_rate) { return std::max(sample_rate / kFramesPerSecond, 1); }

double pitch_frame_seconds(int sample_rate) {
  return static_cast<double>(pitch_frame_samples(sample_rate)) / sample_rate;
}

PitchTracker::PitchTracker(int sample_rate, double lowest, double highest)
    : hop_(pitch_frame_samples(sample_rate)) {
  check_rate_and_channels(sample_rate, 1);
  check_between("the lowest pitch", lowest, 20, highest);
  const double cutoff = std::max(kLeastCutoffHz, 1.5 * highest);
  factor_ = std::max(static_cast<int>(sample_rate / (6 * cutoff)), 1);
  low_rate_ = static_cast<double>(sample_rate) / factor_;
  shortest_ = std::max(static_cast<int>(low_rate_ / highest), 2);
  longest_ = std::max(static_cast<int>(low_rate_ / lowest) + 1, shortest_);
  reach_ = (compared_length(longest_ + 1, low_rate_) + longest_ + 1) / 2 + 1;
  taps_ = low_pass(std::min(cutoff / sample_rate, 0.5));
  likeness_.resize(longest_ + 2);
}

void PitchTracker::filter_until(int64_t end) {
  const int64_t count = end - low_.end();
  if (count <= 0) return;
  const auto taps = static_cast<int>(taps_.size());
  const std::span<const float> input =
      input_.read(low_.end() * factor_ - taps / 2, count * factor_ + taps);
  std::vector<float> low(count);
  for (int64_t at = 0; at < count; ++at) low[at] = dot(&input[at * factor_], taps_.data(), taps);
  low_.add(low);
}

int64_t PitchTracker::center_of(int64_t frame) const { return frame * hop_ / factor_; }

// The two stretches that are compared lie evenly around the centre, whatever the period.
void PitchTracker::correlate(int64_t center) {
  const std::span<float> samples = low_.read(center - reach_, 2 * reach_);
  const float mean = std::accumulate(samples.begin(), samples.end(), 0.0F) / (2.0F * reach_);
  energies_.assign(1, 0);
  for (float& sample : samples) {
    sample -= mean;
    energies_.push_back(energies_.back() + sample * sample);
  }
  for (int period = shortest_ - 1; period <= longest_ + 1; ++period) {
    const int length = compared_length(period, low_rate_);
    const int early = reach_ - (length + period) / 2;
    const int late = early + period;
    const double scale = (energies_[early + length] - energies_[early]) *
                         (energies_[late + length] - energies_[late]);
    likeness_[period] = dot(&samples[early], &samples[late], length) / std::sqrt(scale + 1e-20);
  }
}

PitchTracker::Candidates PitchTracker::candidates_of(int64_t frame) {
  const int64_t center = center_of(frame);
  filter_until(center + reach_);
  const int near = std::max(hop_ / factor_, 1);
  const double power = mean_square(low_.read(center - near, 2 * near)) + 1e-20;
  const double whole = mean_square(input_.read((frame - 1) * hop_, 2 * hop_));
  const double doubt = 0.2 * std::log10(1 + kQuietPower / power + kHissShare * whole / power);
  correlate(center);

  Candidates found;
  for (int period = shortest_; period <= longest_; ++period) {
    const double left = likeness_[period - 1];
    const double here = likeness_[period];
    const double right = likeness_[period + 1];
    if (!(here > 0 && here > left && here >= right)) continue;
    const double offset = 0.5 * (right - left) / (2 * here - left - right);
    const double peak = std::min(here + 0.25 * (right - left) * offset, 1.0);
    const double octaves = std::log2((period + offset) / shortest_);
    found.push_back({static_cast<float>(low_rate_ / (period + offset)),
                     1 - peak + kCostOfLowerOctave * octaves + doubt});
  }
  std::ranges::sort(found, {}, &Candidate::cost);
  found.resize(std::min(found.size(), kCandidates));
  found.push_back({.cost = kUnvoicedCost});
  return found;
}

void PitchTracker::step(std::vector<float>& pitches) {
  Candidates candidates = candidates_of(frame_++);
  if (!undecided_.empty()) {
    const Candidates& last = undecided_.back();
    for (Candidate& candidate : candidates) {
      double best = std::numeric_limits<double>::infinity();
      for (size_t index = 0; index < last.size(); ++index) {
        const double cost = last[index].cost + cost_of_step(last[index].pitch, candidate.pitch);
        if (cost >= best) continue;
        best = cost;
        candidate.before = index;
      }
      candidate.cost += best;
    }
  }
  undecided_.push_back(std::move(candidates));
  if (undecided_.size() > kPatience) decide(1, pitches);
}

// Settles the oldest frames by the path that is best now.
void PitchTracker::decide(size_t count, std::vector<float>& pitches) {
  const Candidates& last = undecided_.back();
  size_t index = std::ranges::min_element(last, {}, &Candidate::cost) - last.begin();
  const size_t first = pitches.size();
  pitches.resize(first + count);
  for (size_t frame = undecided_.size(); frame-- > 0;) {
    if (frame < count) pitches[first + frame] = undecided_[frame][index].pitch;
    index = undecided_[frame][index].before;
  }
  undecided_.erase(undecided_.begin(), undecided_.begin() + count);
}

void PitchTracker::add(std::span<const float> samples, std::vector<float>& pitches) {
  input_.add(samples);
  const int64_t margin = std::ssize(taps_) + hop_;
  while ((center_of(frame_) + reach_) * factor_ + margin <= input_.end()) step(pitches);
  low_.drop_before(center_of(frame_) - reach_);
  input_.drop_before(frame_ * hop_ - margin);
}

void PitchTracker::finish(std::vector<float>& pitches) {
  while ((frame_ - 1) * hop_ < input_.end()) step(pitches);
  decide(undecided_.size(), pitches);
}

std::vector<float> track_pitch(std::span<const float> samples, int sample_rate, double lowest,
                               double highest) {
  PitchTracker tracker(sample_rate, lowest, highest);
  std::vector<float> pitches;
  while (!samples.empty()) {
    const size_t count = std::min<size_t>(samples.size(), sample_rate);
    tracker.add(samples.first(count), pitches);
    samples = samples.subspan(count);
  }
  tracker.finish(pitches);
  return pitches;
}

}  // namespace linnet
