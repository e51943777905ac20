#include "tasks/speech/song/vocal_line.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "audio/pitch_tracker.h"

namespace linnet {
namespace {

// Speech has loud and weak syllables, but a song's are alike, and each is even while it is held.
constexpr double kVowelLevel = 0.12;
constexpr double kLoudestHiss = 0.07;
constexpr double kMostGain = 30;
constexpr double kMostEvening = 2;
constexpr double kBreathWhenHeld = 0.3;

constexpr double kMostOfNoteInConsonants = 0.6;
constexpr double kMostOfNoteBeforeRest = 0.4;
constexpr double kFadeFrames = 4;
constexpr size_t kChunkFrames = 128;

// The envelope between two frames, with the pitch and the samples of the nearer.
VoiceFrame blend(std::span<const VoiceFrame> frames, double place) {
  place = std::clamp<double>(place, 0, frames.size() - 1);
  const VoiceFrame& early = frames[static_cast<size_t>(place)];
  const VoiceFrame& late = frames[static_cast<size_t>(std::ceil(place))];
  const auto share = static_cast<float>(place - std::floor(place));
  const auto mix = [share](std::span<const float> a, std::span<const float> b,
                           std::span<float> to) {
    for (size_t at = 0; at < to.size(); ++at) to[at] = a[at] + share * (b[at] - a[at]);
  };
  VoiceFrame result = share < 0.5F ? early : late;
  mix(early.power, late.power, result.power);
  mix(early.phase, late.phase, result.phase);
  mix(early.noise, late.noise, result.noise);
  return result;
}

}  // namespace

// Which of the spoken frames is heard.
double VocalLine::Entry::spoken_at(double frame) const {
  const std::array<double, 6> sung = {start, beat, hold_start, hold_end, vowel_end, stop};
  const std::array<size_t, 6> said = {0,
                                      spoken.head_end,
                                      spoken.attack_end,
                                      spoken.hold_end - 1,
                                      spoken.vowel_end,
                                      spoken.frames.size()};
  size_t part = 0;
  while (part + 2 < sung.size() && frame >= sung[part + 1]) ++part;
  const double share = (frame - sung[part]) / std::max(sung[part + 1] - sung[part], 1e-9);
  return std::lerp(static_cast<double>(said[part]), static_cast<double>(said[part + 1]), share);
}

double VocalLine::Entry::gain_at(double frame) const {
  if (frame < beat) return std::lerp(gain_before.value_or(gain), gain, eased(start, beat, frame));
  return std::lerp(gain, gain_after.value_or(gain), eased(vowel_end, stop, frame));
}

double VocalLine::Entry::fade_at(double frame) const {
  return (gain_before ? 1 : eased(start - 1, start - 1 + kFadeFrames, frame)) *
         (gain_after ? 1 : 1 - eased(stop - kFadeFrames, stop, frame));
}

// 1 in the part that is held, and falling to 0 at the vowel's edges.
double VocalLine::Entry::held_at(double frame) const {
  return std::min(eased(beat - 1, hold_start, frame), 1 - eased(hold_end, vowel_end, frame));
}

VocalLine::VocalLine(const Melody& melody, int sample_rate, const VoiceRenderer::Options& options,
                     double start, Job& job, Sink sink)
    : melody_(melody),
      sample_rate_(sample_rate),
      frame_seconds_(pitch_frame_seconds(sample_rate)),
      start_(start),
      job_(job),
      sink_(std::move(sink)),
      renderer_(sample_rate, options, job.pool()) {}

void VocalLine::add_frame(VoiceFrame frame, const VoiceManner& manner) {
  if (renderer_.waiting() >= kChunkFrames) {
    std::vector<float> samples;
    {
      const Job::Turn turn(job_);
      job_.checkpoint();
      renderer_.render(samples);
    }
    given_ += std::ssize(samples);
    sink_(samples);
  }
  renderer_.add(std::move(frame), manner);
  ++frame_;
}

void VocalLine::rest_until(double frame) {
  while (frame_ < frame) add_frame({}, {.gain = 0});
}

// Consonants take their time from the last note, but those of the next syllable fill a rest first.
// A short note also lets its own run on into half of what is left of that.
void VocalLine::fit(Entry& entry, Entry* next) const {
  const SpokenSyllable& spoken = entry.spoken;
  const double gap = next != nullptr ? next->beat - entry.notes_end : 0;
  const bool rests = next == nullptr || gap * frame_seconds_ >= kShortestRest;
  const double length = (rests ? entry.notes_end : next->beat) - entry.last_note;
  const double head = next != nullptr ? next->spoken.head_end : 0;
  const double intruding = std::max(head - (rests ? gap : 0), 0.0);
  const double coda = spoken.frames.size() - spoken.vowel_end;
  const double room = rests ? std::max(gap - head, 0.0) / 2 : 0;
  const double overflow = std::clamp(coda - kMostOfNoteBeforeRest * length, 0.0, room);
  const double pace =
      std::min(kMostOfNoteInConsonants * length / std::max(coda - overflow + intruding, 1.0), 1.0);
  entry.stop = entry.last_note + length - pace * intruding + overflow;
  entry.vowel_end = entry.stop - overflow - pace * (coda - overflow);
  const double vowel_pace =
      std::min((entry.vowel_end - entry.beat) / (spoken.vowel_end - spoken.head_end), 1.0);
  entry.hold_start = entry.beat + vowel_pace * (spoken.attack_end - spoken.head_end);
  entry.hold_end = entry.vowel_end - vowel_pace * (spoken.vowel_end - spoken.hold_end + 1);
  if (next == nullptr) return;
  const bool joins = !rests || intruding > 0;
  next->start = joins ? entry.stop : next->beat - head;
  if (joins) next->gain_before = entry.gain_after = std::sqrt(entry.gain * next->gain);
}

void VocalLine::sing(const Entry& entry) {
  rest_until(entry.start);
  while (frame_ < entry.stop) {
    const auto now = static_cast<double>(frame_);
    const double seconds = start_ + now * frame_seconds_;
    VoiceFrame sound = blend(entry.spoken.frames, entry.spoken_at(now));
    const bool is_in_vowel = now >= entry.beat && now < entry.vowel_end;
    const double held = entry.held_at(now);
    VoiceManner manner = {.gain = entry.gain_at(now),
                          .breath = std::lerp(1.0, kBreathWhenHeld, held)};
    if (is_in_vowel) {
      const double evening = entry.spoken.level / sound.level(sample_rate_);
      manner.gain *= std::lerp(1.0, std::clamp(evening, 1 / kMostEvening, kMostEvening), held);
      manner.gain *= melody_.sounding_at(seconds);
    }
    if (is_in_vowel || sound.pitch > 0) {
      manner.pitch = melody_.pitch_at(seconds);
    } else {
      // The hiss of a weak syllable is not as weak as its vowel.
      manner.gain =
          std::sqrt(manner.gain * std::min(kVowelLevel / entry.spoken.usual_level, kMostGain));
      manner.gain = std::min(manner.gain, kLoudestHiss / sound.level(sample_rate_));
    }
    manner.gain *= entry.fade_at(now);
    add_frame(std::move(sound), manner);
  }
}

void VocalLine::add(SpokenSyllable spoken, std::span<const Note> notes) {
  Entry entry = {.spoken = std::move(spoken),
                 .last_note = frame_at(notes.back().start),
                 .notes_end = frame_at(notes.back().end),
                 .beat = frame_at(notes.front().start)};
  entry.gain = std::min(kVowelLevel / entry.spoken.level, kMostGain);
  if (waiting_) {
    fit(*waiting_, &entry);
    sing(*waiting_);
  } else {
    entry.start = std::max(entry.beat - entry.spoken.head_end, 1.0);
  }
  waiting_ = std::move(entry);
}

void VocalLine::finish(double end) {
  fit(*waiting_, nullptr);
  sing(*waiting_);
  rest_until(frame_at(end));
  std::vector<float> samples;
  {
    const Job::Turn turn(job_);
    renderer_.finish(samples);
  }
  samples.resize(std::max<int64_t>(std::llround((end - start_) * sample_rate_) - given_, 0));
  sink_(samples);
}

}  // namespace linnet
