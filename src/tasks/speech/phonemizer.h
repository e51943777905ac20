#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/espeak_process.h"
#include "tasks/speech/passage.h"
#include "tasks/speech/quality.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

// One helper program for all who speak with a voice. Thread-safe.
class PhonemeHelper {
 public:
  // Starts it, if the voice needs it, without waiting. That it is missing is an error only once
  // text needs it, since phonemes can be spoken without.
  explicit PhonemeHelper(const VoiceConfig& config);

  // The clauses of each text. After an error, the next call starts a new helper.
  std::vector<std::vector<Clause>> phonemize(std::span<const std::u32string_view> texts);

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

  // The utterances that this passage completes. Given a number for its first word, their symbols
  // tell which word they belong to, which takes about as long again and changes nothing else.
  std::vector<Utterance> add(const Passage& passage, std::optional<int64_t> first_word = {});

  // What there is of an unfinished sentence.
  std::vector<Utterance> flush();

  void set_speed(double speed) { builder_.set_speed(speed); }

  // Forgets any unfinished sentence.
  void begin_text() { builder_.begin_text(); }

  // The first numbered word that has symbols in no utterance yet.
  std::optional<int64_t> pending_word() const { return builder_.pending_word(); }

 private:
  // The voice's symbols for a passage, with a line break where a sentence ends inside it.
  struct Spelling {
    std::u32string symbols;
    std::vector<int64_t> words;  // for each, the index of its word or kNoWord; or empty
  };

  Spelling spell_without_espeak(const Passage& passage, bool is_literal) const;
  std::u32string read(std::u32string_view text, bool ends_sentence);
  std::optional<std::u32string> read_with_stand_ins(const Passage& passage);
  std::u32string read_in_pieces(const Passage& passage);
  std::vector<int64_t> find_words(const Passage& passage, std::u32string_view symbols);
  void restore_marks(const Passage& passage, Spelling& spelling) const;
  void build(const Spelling& spelling, std::optional<int64_t> first_word);

  const VoiceFamily& family_;
  std::shared_ptr<PhonemeHelper> helper_;  // null if the voice's symbols are the text's own
  UtteranceBuilder builder_;
};

}  // namespace linnet
