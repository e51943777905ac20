#include "tasks/speech/song/vowel_finder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace linnet {
namespace {

constexpr std::array<double, 12> kBandEdges = {150,  400,  600,  850,  1100, 1400,
                                               1750, 2150, 2600, 3200, 4200, 8000};

// All of these are in dB.
constexpr double kSpectrumDepth = 40;  // under a frame's whole power, past which nothing counts
constexpr double kCostOfNoPitch = 8;
constexpr double kCostOfFrameOutside = 1;  // of where the vowel is expected
constexpr double kCostOfFrameOffMiddle = 0.15;
constexpr double kSteadyDistance = 3;  // from the spectrum of the vowel's core
constexpr double kVowelDistance = 10;
constexpr double kFadedAway = 18;

constexpr int64_t kMostFramesEarly = 4;

double decibels(double power) { return 10 * std::log10(power + 1e-12); }

// What is heard in a frame, in dB.
struct Cue {
  std::array<double, kBandEdges.size() - 1> bands{};
  double level = 0;
  double vowel = 0;  // the power of the formants, less what marks a consonant
  bool is_voiced = false;
};

// A nasal is loud only under 400 Hz, an l or a w under 1 kHz, and a hiss at the top.
Cue cue_of(const VoiceFrame& frame, int rate) {
  const auto between = [&](double low, double high) {
    return decibels(frame.power_between(low, high, rate));
  };
  Cue cue = {.level = between(kBandEdges.front(), kBandEdges.back()), .is_voiced = frame.pitch > 0};
  for (size_t band = 0; band < cue.bands.size(); ++band) {
    cue.bands[band] =
        std::max(between(kBandEdges[band], kBandEdges[band + 1]), cue.level - kSpectrumDepth);
  }
  const double formants = 0.6 * between(400, 3500) + 0.4 * between(1000, 3500);
  const double hiss = std::max(between(2500, 8000) - between(150, 1200) + 3, 0.0);
  cue.vowel = formants - hiss - (cue.is_voiced ? 0 : kCostOfNoPitch);
  return cue;
}

double distance(const Cue& a, const Cue& b) {
  double sum = 0;
  for (size_t band = 0; band < a.bands.size(); ++band) {
    sum += (a.bands[band] - b.bands[band]) * (a.bands[band] - b.bands[band]);
  }
  return std::sqrt(sum / a.bands.size());
}

// `range` with the frames next to it that suit, within `limits`.
template <typename Suits>
Range grown(Range range, Range limits, const Suits& suits) {
  while (range.begin > limits.begin && suits(range.begin - 1)) --range.begin;
  while (range.end < limits.end && suits(range.end)) ++range.end;
  return range;
}

class Finder {
 public:
  Finder(std::span<const VoiceFrame> frames, int sample_rate) {
    for (const VoiceFrame& frame : frames) cues_.push_back(cue_of(frame, sample_rate));
  }

  FoundSyllable find_vowel(const ExpectedSyllable& expected, Range limits) const {
    const int64_t core = find_core(expected, limits);
    const Cue& middle = at(core);
    // A sonorant before a vowel can be much like it.
    const int64_t earliest = std::min<int64_t>(std::llround(expected.vowel_start), core);
    limits.begin = std::max(limits.begin, earliest - kMostFramesEarly);
    const Range vowel = grown({core, core + 1}, limits, [&](int64_t frame) {
      return at(frame).vowel > middle.vowel - kVowelDistance &&
             distance(at(frame), middle) < kVowelDistance;
    });
    const Range steady = grown({core, core + 1}, vowel, [&](int64_t frame) {
      return at(frame).is_voiced == middle.is_voiced &&
             distance(at(frame), middle) < kSteadyDistance;
    });
    return {{0, std::ssize(cues_)}, vowel, steady};
  }

  // The quietest frame near `expected`, which may be the end of `limits`.
  int64_t find_cut(double expected, Range limits) const {
    int64_t cut = limits.begin;
    const auto cost = [&](int64_t frame) {
      return at(frame).level + kCostOfFrameOutside * std::abs(frame - expected);
    };
    for (int64_t frame = limits.begin; frame <= limits.end; ++frame) {
      if (cost(frame) < cost(cut)) cut = frame;
    }
    return cut;
  }

  // Speech ends in a creak or a breath, which a singer leaves out.
  void end_with_vowel(FoundSyllable& found) const {
    const double faded = at(found.steady.begin).level - kFadedAway;
    found.vowel = grown(found.vowel, {found.vowel.begin, found.whole.end},
                        [&](int64_t frame) { return at(frame).level > faded; });
    found.whole.end = found.vowel.end;
  }

 private:
  const Cue& at(int64_t frame) const {
    return cues_[std::clamp<int64_t>(frame, 0, std::ssize(cues_) - 1)];
  }

  // The frame that is most like a steady vowel, and near where one is expected.
  int64_t find_core(const ExpectedSyllable& expected, Range limits) const {
    const double middle = (expected.vowel_start + expected.vowel_end) / 2;
    int64_t core = limits.begin;
    double best = -std::numeric_limits<double>::infinity();
    for (int64_t frame = limits.begin; frame < limits.end; ++frame) {
      const Cue& before = at(frame - 2);
      const Cue& after = at(frame + 2);
      const double outside =
          std::max({expected.vowel_start - frame, frame - expected.vowel_end, 0.0});
      const double merit = (before.vowel + 2 * at(frame).vowel + after.vowel) / 4 -
                           distance(before, after) - kCostOfFrameOutside * outside -
                           kCostOfFrameOffMiddle * std::abs(frame - middle);
      if (merit <= best) continue;
      best = merit;
      core = frame;
    }
    return core;
  }

  std::vector<Cue> cues_;
};

// No further than half way to the neighbours' vowels.
Range limits_of(std::span<const ExpectedSyllable> expected, size_t index, int64_t frames) {
  const auto between = [&](size_t early) {
    const double place = (expected[early].vowel_end + expected[early + 1].vowel_start) / 2;
    return std::clamp<int64_t>(std::llround(place), 0, frames - 1);
  };
  const int64_t begin = index > 0 ? between(index - 1) : 0;
  return {begin, index + 1 < expected.size() ? std::max(between(index), begin + 1) : frames};
}

}  // namespace

std::vector<FoundSyllable> find_syllables(std::span<const VoiceFrame> frames, int sample_rate,
                                          std::span<const ExpectedSyllable> expected) {
  const Finder finder(frames, sample_rate);
  std::vector<FoundSyllable> found;
  for (size_t index = 0; index < expected.size(); ++index) {
    FoundSyllable next =
        finder.find_vowel(expected[index], limits_of(expected, index, std::ssize(frames)));
    if (index > 0) {
      FoundSyllable& last = found.back();
      const Range between = {std::min(last.vowel.end, next.vowel.begin), next.vowel.begin};
      next.whole.begin = finder.find_cut(expected[index].start, between);
      last.whole.end = std::max(next.whole.begin, last.vowel.end);
    }
    found.push_back(next);
  }
  for (size_t index = 0; index < expected.size(); ++index) {
    if (expected[index].dies_away) finder.end_with_vowel(found[index]);
  }
  return found;
}

}  // namespace linnet
