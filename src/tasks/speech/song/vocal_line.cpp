#include "tasks/speech/song/vocal_line.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "audio/pitch_tracker.h"
#include "tasks/speech/song/vowel_finder.h"

namespace linnet {
namespace {

constexpr double kVowelLevel = 0.12;  // root mean square
constexpr double kFadeFrames = 4;
constexpr size_t kChunkSamples = 8192;

double eased(double share) {
  return 0.5 - 0.5 * std::cos(std::numbers::pi * std::clamp(share, 0.0, 1.0));
}

// From a frame of the song to one of the speech.
struct Knot {
  double sung = 0;
  double spoken = 0;
};

double spoken_at(std::span<const Knot> knots, double sung) {
  const auto after = std::ranges::upper_bound(knots, sung, {}, &Knot::sung);
  if (after == knots.begin()) return knots.front().spoken;
  if (after == knots.end()) return knots.back().spoken;
  const Knot& before = after[-1];
  return std::lerp(before.spoken, after->spoken,
                   (sung - before.sung) / (after->sung - before.sung));
}

// The envelope between two frames, with the pitch and the samples of the nearer.
void blend(std::span<const VoiceFrame> frames, double place, VoiceFrame& result) {
  place = std::clamp<double>(place, 0, frames.size() - 1);
  const VoiceFrame& early = frames[static_cast<size_t>(place)];
  const VoiceFrame& late = frames[static_cast<size_t>(std::ceil(place))];
  const auto share = static_cast<float>(place - std::floor(place));
  result = share < 0.5F ? early : late;
  for (size_t bin = 0; bin < result.power.size(); ++bin) {
    result.power[bin] = early.power[bin] + share * (late.power[bin] - early.power[bin]);
    result.phase[bin] = early.phase[bin] + share * (late.phase[bin] - early.phase[bin]);
  }
  for (size_t band = 0; band < result.noise.size(); ++band) {
    result.noise[band] = early.noise[band] + share * (late.noise[band] - early.noise[band]);
  }
}

double level_of(const VoiceFrame& frame, int rate) {
  return std::sqrt(power_between(frame, rate, 150, rate) + 1e-10);
}

double held_level(const SpokenSyllable& spoken, int rate) {
  double sum = 0;
  for (size_t at = spoken.attack_end; at < spoken.hold_end; ++at)
    sum += level_of(spoken.frames[at], rate);
  return sum / (spoken.hold_end - spoken.attack_end);
}

}  // namespace

VocalLine::VocalLine(const Melody& melody, int sample_rate, const VoiceRenderer::Options& options,
                     double start, Sink sink)
    : melody_(melody),
      sample_rate_(sample_rate),
      frame_seconds_(pitch_frame_seconds(sample_rate)),
      start_(start),
      sink_(std::move(sink)),
      renderer_(sample_rate, options) {}

void VocalLine::render(const VoiceFrame& frame, const VoiceRenderer::Manner& manner) {
  if (samples_.size() >= kChunkSamples) {
    given_ += std::ssize(samples_);
    sink_(std::exchange(samples_, {}));
  }
  renderer_.add(frame, manner, samples_);
  ++frame_;
}

void VocalLine::rest_until(double frame) {
  while (frame_ < frame) render(blended_, {.gain = 0});
}

void VocalLine::sing(const Entry& entry, Entry* next) {
  const SpokenSyllable& spoken = entry.spoken;
  constexpr double kShare = 0.55, kPace = 1.0, kGlide = 1.0, kBreath = 0.3, kBoost = 1.0;
  const double gap = next != nullptr ? next->beat - entry.end : 0;
  const bool rests = next == nullptr || gap * frame_seconds_ >= kShortestRest;
  const double length = (rests ? entry.end : next->beat) - entry.beat;
  const double attack = spoken.attack_end - spoken.head_end;
  const double release = kGlide * (spoken.vowel_end - spoken.hold_end);
  const double coda = kPace * (spoken.frames.size() - spoken.vowel_end);
  const double head = next != nullptr ? kPace * next->spoken.head_end : 0;
  const double intruding = std::max(head - (rests ? gap : 0), 0.0);
  const double squeeze = std::min(kShare * length / std::max(coda + intruding, 1.0), 1.0);
  const double stop = entry.beat + length - squeeze * intruding;
  const double vowel_end = stop - squeeze * coda;
  const double hold = spoken.hold_end - spoken.attack_end;
  const double edges = std::min((vowel_end - entry.beat) / (attack + hold + release), 1.0);
  const std::array<Knot, 6> knots = {
      {{entry.head_start, 0},
       {entry.beat, static_cast<double>(spoken.head_end)},
       {entry.beat + edges * attack, static_cast<double>(spoken.attack_end)},
       {vowel_end - edges * (release + 1), spoken.hold_end - 1.0},
       {vowel_end, static_cast<double>(spoken.vowel_end)},
       {stop, static_cast<double>(spoken.frames.size())}}};
  const bool fades_out = next == nullptr || (rests && intruding == 0);
  double gain_after = entry.gain;
  if (next != nullptr) {
    next->head_start = fades_out ? next->beat - head : stop;
    next->fades_in = fades_out;
    if (!fades_out) next->gain_before = gain_after = std::sqrt(entry.gain * next->gain);
  }

  rest_until(entry.head_start);
  while (frame_ < stop) {
    const auto now = static_cast<double>(frame_);
    const double place = spoken_at(knots, now);
    blend(spoken.frames, place, blended_);
    // 1 in the part that is held, and falling to 0 at the vowel's edges.
    const double held = std::min(eased((now - entry.beat + 1) / (knots[2].sung - entry.beat + 1)),
                                 eased((vowel_end - now) / (vowel_end - knots[3].sung)));
    double gain = entry.gain;
    if (now < entry.beat)
      gain = std::lerp(entry.gain_before, gain,
                       eased((now - entry.head_start) / (entry.beat - entry.head_start)));
    if (now > vowel_end)
      gain = std::lerp(gain, gain_after, eased((now - vowel_end) / (stop - vowel_end)));
    if (held > 0)
      gain = std::lerp(
          gain, std::clamp(kVowelLevel / level_of(blended_, sample_rate_), gain / 2, gain * 2),
          held);
    const bool in_vowel = now >= entry.beat && now < vowel_end;
    if (in_vowel) gain *= melody_.sounding_at(seconds_now());
    if (entry.fades_in) gain *= eased((now - entry.head_start + 1) / kFadeFrames);
    if (fades_out) gain *= eased((stop - now) / kFadeFrames);
    const bool is_voiced = in_vowel || blended_.pitch > 0;
    if (!is_voiced) gain *= kBoost;
    render(blended_, {.pitch = is_voiced ? melody_.pitch_at(seconds_now()) : 0,
                      .gain = gain,
                      .breath = std::lerp(1.0, kBreath, held)});
  }
}

void VocalLine::add(SpokenSyllable spoken, double start, double end) {
  const double gain = std::min(kVowelLevel / held_level(spoken, sample_rate_), 30.0);
  Entry entry = {.spoken = std::move(spoken),
                 .beat = frame_at(start),
                 .end = frame_at(end),
                 .gain = gain,
                 .gain_before = gain};
  if (waiting_) {
    sing(*waiting_, &entry);
  } else {
    entry.head_start = std::max(entry.beat - entry.spoken.head_end, 1.0);
    blended_ = entry.spoken.frames.front();
  }
  waiting_ = std::move(entry);
}

void VocalLine::finish(double end) {
  sing(*waiting_, nullptr);
  rest_until(frame_at(end));
  renderer_.finish(samples_);
  samples_.resize(std::max<int64_t>(std::llround((end - start_) * sample_rate_) - given_, 0));
  sink_(samples_);
}

}  // namespace linnet
