#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tasks/speech/espeak_process.h"
#include "tasks/speech/text_splitter.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

// Turns text into a voice's utterances, as Piper does.
class Phonemizer {
 public:
  // Starts the helper, if the voice needs it, without waiting. `config` must outlive this.
  explicit Phonemizer(const VoiceConfig& config);

  // The utterances that this passage completes.
  std::vector<Utterance> add(const Passage& passage);

 private:
  void add_through_espeak(std::u32string_view text, bool ends_sentence);

  std::optional<EspeakProcess> espeak_;
  UtteranceBuilder builder_;
};

}  // namespace linnet
