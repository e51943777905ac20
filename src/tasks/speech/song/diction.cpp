#include "tasks/speech/song/diction.h"

#include <algorithm>
#include <cmath>

#include "audio/voice_analyzer.h"

namespace linnet {
namespace {

// Slower speech has clearer consonants and fuller vowels, up to a point: asked for a vowel as long
// as a note, a voice wanders off it. So the rest of the length is made from the frames.
constexpr double kMostStretch = 1.5;
constexpr double kVowelStretch = 4.0 / 3;    // on top of that
constexpr double kSecondsPerSyllable = 0.2;  // of a phrase that is not stretched

// How much of its symbol's time is a vowel's own, or a diphthong's first part, where no padding
// takes the way to the next sound.
constexpr double kShareOfVowel = 0.7;
constexpr double kShareOfDiphthong = 0.4;

// A vowel starts in the padding before it, of which each symbol has `padding` ids.
std::vector<float> stretches_of(const Phrase& phrase, std::span<const SungSyllable> syllables,
                                int64_t padding) {
  const double pace = (syllables.back().end() - syllables.front().start()) / syllables.size();
  const double stretch = std::clamp(pace / kSecondsPerSyllable, 1.0, kMostStretch);
  std::vector<float> stretches;
  for (const Utterance& utterance : phrase.utterances) {
    stretches.resize(stretches.size() + utterance.ids.size(), stretch);
  }
  for (const Phrase::Ids& ids : phrase.syllables) {
    std::fill(stretches.begin() + ids.nucleus - padding, stretches.begin() + ids.vowel + 1,
              stretch * kVowelStretch);
  }
  return stretches;
}

std::vector<ExpectedSyllable> expected_of(const Phrase& phrase,
                                          std::span<const SungSyllable> syllables,
                                          std::span<const double> starts, int64_t padding) {
  std::vector<ExpectedSyllable> expected;
  for (size_t index = 0; index < syllables.size(); ++index) {
    const Phrase::Ids& ids = phrase.syllables[index];
    double share =
        is_diphthong(syllables[index].sounds.nucleus) ? kShareOfDiphthong : kShareOfVowel;
    if (padding > 0) share = 1;
    expected.push_back({starts[ids.first - padding], starts[ids.nucleus - padding],
                        std::lerp(starts[ids.vowel], starts[ids.vowel + 1], share),
                        syllables[index].sounds.coda.empty() && ends_breath(syllables, index)});
  }
  return expected;
}

}  // namespace

Diction::Take Diction::record(std::vector<Utterance> utterances, std::span<const float> stretches) {
  const double hop = pitch_frame_samples(sample_rate());
  VoiceAnalyzer analyzer(sample_rate(), synthesizer_.job().pool());
  Take take;
  int64_t length = 0;
  Synthesizer::Request request = {.controls = controls_};
  request.id_starts = [&](const std::vector<int64_t>& starts) {
    for (size_t id = 0; id + 1 < starts.size(); ++id) {
      take.id_starts.push_back((length + starts[id]) / hop);
    }
  };
  for (Utterance& utterance : utterances) {
    utterance.stretches.assign(stretches.begin(), stretches.begin() + std::ssize(utterance.ids));
    stretches = stretches.subspan(utterance.ids.size());
    request.seed = seed_of_utterance(seed_, utterances_++);
    synthesizer_.speak(utterance, request, [&](std::span<const float> audio) {
      const Job::Turn turn(synthesizer_.job());
      analyzer.add(audio, take.frames);
      length += std::ssize(audio);
    });
  }
  const Job::Turn turn(synthesizer_.job());
  analyzer.finish(take.frames);
  take.id_starts.push_back(length / hop);
  return take;
}

std::vector<SpokenSyllable> Diction::say(std::span<const SungSyllable> syllables) {
  const VoiceConfig& config = synthesizer_.voice().config;
  const int64_t padding = std::ssize(config.ids.at(U"_"));
  const Phrase phrase = make_phrase(config, syllables);
  const Take take = record(phrase.utterances, stretches_of(phrase, syllables, padding));
  const std::vector<ExpectedSyllable> expected =
      expected_of(phrase, syllables, take.id_starts, padding);
  return cut_syllables(take.frames, sample_rate(),
                       find_syllables(take.frames, sample_rate(), expected));
}

}  // namespace linnet
