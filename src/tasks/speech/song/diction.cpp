#include "tasks/speech/song/diction.h"

#include <algorithm>
#include <cmath>

#include "audio/voice_analyzer.h"
#include "base/unicode.h"

namespace linnet {
namespace {

std::vector<float> stretches_for(const Phrase& phrase, std::span<const SungSyllable> syllables,
                                 int64_t padding) {
  std::vector<float> stretches;
  for (const Utterance& utterance : phrase.utterances) {
    stretches.resize(stretches.size() + utterance.ids.size(), 1.2);
  }
  for (size_t index = 0; index < syllables.size(); ++index) {
    const Phrase::Ids& ids = phrase.syllables[index];
    for (int64_t id = ids.nucleus.begin - padding; id <= ids.vowel; ++id) stretches[id] = 1.6;
  }
  return stretches;
}

std::vector<ExpectedSyllable> expected_of(const Phrase& phrase,
                                          std::span<const SungSyllable> syllables,
                                          std::span<const double> starts, int64_t padding) {
  std::vector<ExpectedSyllable> expected;
  for (size_t index = 0; index < syllables.size(); ++index) {
    const Phrase::Ids& ids = phrase.syllables[index];
    const bool glides = is_diphthong(syllables[index].sounds.nucleus);
    const double share = padding > 0 ? 0.5 : glides ? 0.4 : 0.7;
    const double end = std::lerp(starts[ids.vowel], starts[ids.vowel + 1], share);
    expected.push_back(
        {starts[ids.first - padding], starts[ids.nucleus.begin - padding], end, glides});
  }
  return expected;
}

SpokenSyllable cut_out(std::span<const VoiceFrame> frames, const FoundSyllable& found, int rate,
                       double quiet, bool is_first, bool is_last) {
  SpokenSyllable spoken;
  const auto is_quiet = [&](int64_t frame) {
    return power_between(frames[frame], rate, 150, rate) < quiet;
  };
  const int64_t longest = 10.0;
  int64_t run = is_first ? longest : 0;
  Range whole = found.whole;
  while (is_last && whole.end > found.vowel.end + 2 && is_quiet(whole.end - 2)) --whole.end;
  for (int64_t frame = whole.begin; frame < whole.end; ++frame) {
    run = !found.vowel.contains(frame) && is_quiet(frame) ? run + 1 : 0;
    const bool is_before_sound = frame + 2 < whole.end && !is_quiet(frame + 2);
    if (run > longest && !is_before_sound) continue;
    spoken.frames.push_back(frames[frame]);
    const size_t count = spoken.frames.size();
    if (frame < found.vowel.begin) spoken.head_end = count;
    if (frame < found.steady.begin) spoken.attack_end = count;
    if (frame < found.steady.end) spoken.hold_end = count;
    if (frame < found.vowel.end) spoken.vowel_end = count;
  }
  return spoken;
}

}  // namespace

Diction::Take Diction::record(Phrase& phrase, std::span<const float> stretches) {
  const double hop = pitch_frame_samples(sample_rate());
  VoiceAnalyzer analyzer(sample_rate());
  Take take;
  int64_t length = 0;
  for (Utterance& utterance : phrase.utterances) {
    utterance.stretches.assign(stretches.begin(), stretches.begin() + std::ssize(utterance.ids));
    stretches = stretches.subspan(utterance.ids.size());
    Synthesizer::Request request = {.controls = controls_, .seed = seed_};
    request.id_starts = [&](const std::vector<int64_t>& starts) {
      for (size_t id = 0; id + 1 < starts.size(); ++id)
        take.id_starts.push_back((length + starts[id]) / hop);
    };
    synthesizer_.speak(utterance, request, [&](std::span<const float> audio) {
      analyzer.add(audio, take.frames);
      length += std::ssize(audio);
    });
  }
  analyzer.finish(take.frames);
  take.id_starts.push_back(length / hop);
  return take;
}

std::vector<SpokenSyllable> Diction::say(std::span<const SungSyllable> syllables) {
  const VoiceConfig& config = synthesizer_.voice().config;
  const int64_t padding = std::ssize(config.ids.at(U"_"));
  Phrase phrase = make_phrase(config, syllables);
  std::vector<float> stretches = stretches_for(phrase, syllables, padding);
  Take take = record(phrase, stretches);
  std::vector<ExpectedSyllable> expected = expected_of(phrase, syllables, take.id_starts, padding);
  std::vector<FoundSyllable> found = find_syllables(take.frames, sample_rate(), expected);
  double loudest = 0;
  for (const VoiceFrame& frame : take.frames)
    loudest = std::max(loudest, power_between(frame, sample_rate(), 150, sample_rate()));
  std::vector<SpokenSyllable> spoken;
  for (size_t index = 0; index < found.size(); ++index) {
    spoken.push_back(cut_out(take.frames, found[index], sample_rate(),
                             loudest * std::pow(10, -42.0 / 10), index == 0,
                             index + 1 == found.size()));
  }
  ++seed_;
  return spoken;
}

}  // namespace linnet
