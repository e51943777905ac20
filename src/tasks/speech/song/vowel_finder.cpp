#include "tasks/speech/song/vowel_finder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace linnet {
namespace {

constexpr std::array<double, 12> kBandEdges = {150,  400,  600,  850,  1100, 1400,
                                               1750, 2150, 2600, 3200, 4200, 8000};
constexpr double kSpectrumDepth = 40;  // dB under a frame's whole power, past which nothing counts

double decibels(double power) { return 10 * std::log10(power + 1e-12); }

// What is heard in a frame, in dB.
struct Cue {
  std::array<double, kBandEdges.size() - 1> bands{};
  double level = 0;
  double vowel = 0;  // the power of the first formants, less what marks a consonant
  bool is_voiced = false;
};

Cue cue_of(const VoiceFrame& frame, int rate) {
  const auto between = [&](double low, double high) {
    return decibels(power_between(frame, rate, low, high));
  };
  Cue cue = {.level = between(kBandEdges.front(), kBandEdges.back()), .is_voiced = frame.pitch > 0};
  for (size_t band = 0; band < cue.bands.size(); ++band) {
    cue.bands[band] =
        std::max(between(kBandEdges[band], kBandEdges[band + 1]), cue.level - kSpectrumDepth);
  }
  constexpr double kLow = 400.0;
  constexpr double kUp = 0.3;
  const double hiss = std::max(between(2500, 8000) - between(150, 1200) + 3, 0.0);
  cue.vowel =
      (1 - kUp) * between(kLow, 3500) + kUp * between(1000, 3500) - hiss - (cue.is_voiced ? 0 : 8);
  return cue;
}

double distance(const Cue& a, const Cue& b) {
  double sum = 0;
  for (size_t band = 0; band < a.bands.size(); ++band) {
    sum += (a.bands[band] - b.bands[band]) * (a.bands[band] - b.bands[band]);
  }
  return std::sqrt(sum / a.bands.size());
}

class Finder {
 public:
  Finder(std::span<const VoiceFrame> frames, int sample_rate) {
    for (const VoiceFrame& frame : frames) cues_.push_back(cue_of(frame, sample_rate));
  }

  int64_t size() const { return std::ssize(cues_); }

  // The frame within `limits` that is most like a steady vowel, and near where one is expected.
  int64_t find_core(const ExpectedSyllable& expected, Range limits) const {
    const double middle = (expected.vowel_start + expected.vowel_end) / 2;
    int64_t core = limits.begin;
    double best = -std::numeric_limits<double>::infinity();
    constexpr double kOut = 1.0, kMid = 0.15, kMove = 0.7;
    for (int64_t frame = limits.begin; frame < limits.end; ++frame) {
      const double outside =
          std::max({expected.vowel_start - frame, frame - expected.vowel_end, 0.0});
      const double loudness = (at(frame - 2).vowel + 2 * at(frame).vowel + at(frame + 2).vowel) / 4;
      const double merit = loudness - kMove * distance(at(frame - 2), at(frame + 2)) -
                           kOut * outside - kMid * std::abs(frame - middle);
      if (merit <= best) continue;
      best = merit;
      core = frame;
    }
    return core;
  }

  // The frames around `core`, and within `limits`, that all suit.
  template <typename Suits>
  static Range grow(int64_t core, Range limits, const Suits& suits) {
    Range range = {core, core + 1};
    while (range.begin > limits.begin && suits(range.begin - 1)) --range.begin;
    while (range.end < limits.end && suits(range.end)) ++range.end;
    return range;
  }

  FoundSyllable around(int64_t core, const ExpectedSyllable& expected, Range limits) const {
    constexpr double kNear = 3.0, kDrop = 8.0, kFar = 8.0, kEarly = 4.0;
    const Cue& middle = at(core);
    limits.begin = std::max<int64_t>(
        limits.begin, std::min<int64_t>(std::llround(expected.vowel_start - kEarly), core - 3));
    const Range vowel = grow(core, limits, [&](int64_t frame) {
      return at(frame).vowel > middle.vowel - kDrop && distance(at(frame), middle) < kFar;
    });
    const Range steady = grow(core, vowel, [&](int64_t frame) {
      return at(frame).is_voiced == middle.is_voiced && distance(at(frame), middle) < kNear;
    });
    return {.vowel = vowel, .steady = steady};
  }

  // The quietest frame near `expected`.
  int64_t find_cut(double expected, Range limits) const {
    int64_t cut = limits.begin;
    const auto cost = [&](int64_t frame) { return at(frame).level + std::abs(frame - expected); };
    for (int64_t frame = limits.begin; frame <= limits.end; ++frame) {
      if (cost(frame) < cost(cut)) cut = frame;
    }
    return cut;
  }

 private:
  const Cue& at(int64_t frame) const { return cues_[std::clamp<int64_t>(frame, 0, size() - 1)]; }

  std::vector<Cue> cues_;
};

}  // namespace

double power_between(const VoiceFrame& frame, int sample_rate, double low, double high) {
  const size_t steps = frame.power.size() - 1;
  const auto bin = [&](double hertz) {
    return frame.power.begin() +
           std::min<size_t>(std::lround(2 * hertz / sample_rate * steps), steps);
  };
  return std::accumulate(bin(low), bin(high), 0.0) / steps;
}

std::vector<FoundSyllable> find_syllables(std::span<const VoiceFrame> frames, int sample_rate,
                                          std::span<const ExpectedSyllable> expected) {
  const Finder finder(frames, sample_rate);
  const auto frame_at = [&](double place) {
    return std::clamp<int64_t>(std::llround(place), 0, finder.size() - 1);
  };
  // Each vowel is sought no further than half way to its neighbours.
  std::vector<FoundSyllable> found;
  for (size_t index = 0; index < expected.size(); ++index) {
    const ExpectedSyllable& here = expected[index];
    Range limits = {0, finder.size()};
    if (index > 0) limits.begin = frame_at((expected[index - 1].vowel_end + here.vowel_start) / 2);
    if (index + 1 < expected.size()) {
      limits.end = frame_at((here.vowel_end + expected[index + 1].vowel_start) / 2);
    }
    limits.end = std::max(limits.end, limits.begin + 1);
    found.push_back(finder.around(finder.find_core(here, limits), here, limits));
  }
  for (size_t index = 0; index < found.size(); ++index) {
    found[index].whole.end = finder.size();
    if (index == 0) continue;
    const int64_t last = found[index].vowel.begin;
    const int64_t cut =
        finder.find_cut(expected[index].start, {std::min(found[index - 1].vowel.end, last), last});
    found[index].whole.begin = cut;
    found[index - 1].whole.end = std::max(cut, found[index - 1].vowel.end);
  }
  return found;
}

}  // namespace linnet
