#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tasks/speech/song/phrase.h"
#include "tasks/speech/song/spoken_syllable.h"
#include "tasks/speech/song/vowel_finder.h"
#include "tasks/speech/synthesizer.h"

namespace linnet {

// Has a voice say a song's phrases slowly and with full vowels, which are then fit to be sung.
class Diction {
 public:
  // `synthesizer` must outlive this.
  Diction(Synthesizer& synthesizer, const VoiceControls& controls, uint64_t seed)
      : synthesizer_(synthesizer), controls_(controls), seed_(seed) {}

  // One for each syllable of a phrase. Throws Cancelled.
  std::vector<SpokenSyllable> say(std::span<const SungSyllable> syllables);

 private:
  struct Take {
    std::vector<VoiceFrame> frames;
    std::vector<double> id_starts;  // in frames, and lastly the end
  };

  Take record(std::vector<Utterance> utterances, std::span<const float> stretches);
  int sample_rate() const { return synthesizer_.voice().config.sample_rate; }

  Synthesizer& synthesizer_;
  VoiceControls controls_;
  uint64_t seed_;
  uint64_t utterances_ = 0;
};

}  // namespace linnet
