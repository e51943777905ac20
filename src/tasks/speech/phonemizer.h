#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/espeak_process.h"
#include "tasks/speech/quality.h"
#include "tasks/speech/text_splitter.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

// One helper program for all who speak with a voice. Thread-safe.
class PhonemeHelper {
 public:
  // Starts it, if the voice needs it, without waiting. That it is missing is an error only once
  // text needs it, since phonemes can be spoken without.
  explicit PhonemeHelper(const VoiceConfig& config);

  // After an error, the next call starts a new helper.
  std::vector<Clause> phonemize(std::u32string_view text);

 private:
  std::string voice_;
  std::mutex mutex_;
  std::optional<EspeakProcess> process_;
};

// Turns text into a voice's utterances, as Piper does.
class Phonemizer {
 public:
  // `config` must outlive this.
  Phonemizer(const VoiceConfig& config, std::shared_ptr<PhonemeHelper> helper, Quality quality);

  // The utterances that this passage completes.
  std::vector<Utterance> add(const Passage& passage);

  // Forgets any unfinished sentence.
  void begin_text() { builder_.begin_text(); }

 private:
  void add_through_espeak(std::u32string_view text, bool ends_sentence);

  std::shared_ptr<PhonemeHelper> helper_;  // null if the voice's symbols are the text's own
  UtteranceBuilder builder_;
};

}  // namespace linnet
