#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/quality.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

inline constexpr int64_t kNoWord = -1;

// One of the voice's own symbols: a phoneme, a mark of stress or length, a space or punctuation.
struct Symbol {
  std::u32string text;
  size_t first_id = 0;  // its ids in the utterance, with any padding after them
  size_t end_id = 0;
  int64_t word = kNoWord;  // as given to UtteranceBuilder::add
};

// What one run of the model speaks: a sentence, or a piece of a long one.
struct Utterance {
  std::u32string phonemes;
  std::vector<int64_t> ids;     // ^ _ then each symbol followed by _ then $; Kokoro has no _
  std::vector<Symbol> symbols;  // those that have ids
  bool starts_sentence = true;
  double silence_after = 0;      // seconds that the config asks for
  std::vector<float> stretches;  // of each id's duration, for a model that takes them
};

// Gathers phonemes into utterances, with a voice's ids.
class UtteranceBuilder {
 public:
  // About 600 ids, or 20 seconds. Attention's cost grows with the square of the length, and voices
  // are trained on shorter clips.
  static constexpr size_t kMaxPhonemes = 300;
  // For Quality::kFast: about ten words start a text, and a clause of about four stands alone.
  static constexpr size_t kMaxFirstPhonemes = 60;
  static constexpr size_t kMinClausePhonemes = 24;

  // `config` must outlive the builder.
  explicit UtteranceBuilder(const VoiceConfig& config, Quality quality = Quality::kBalanced)
      : config_(config), quality_(quality) {}

  // At which what is added from now on will be spoken.
  void set_speed(double speed) { speed_ = speed; }

  // `phonemes` are the voice's own symbols, decomposed, with spaces and punctuation. How they are
  // divided among calls changes nothing. `word` is the caller's number, which their symbols carry.
  void add(std::u32string_view phonemes, int64_t word = kNoWord);
  void end_sentence();
  void begin_text();  // forgets what is pending

  // The utterances completed since the last call.
  std::vector<Utterance> take();

  // The first word that has phonemes in no utterance yet.
  std::optional<int64_t> pending_word() const;

 private:
  size_t complete_length() const;
  void emit(size_t length);
  std::u32string first_symbol(std::u32string_view phonemes) const;
  const std::vector<int64_t>* ids_of(const std::u32string& symbol);

  const VoiceConfig& config_;
  Quality quality_;
  double speed_ = 1;
  std::u32string pending_;
  std::vector<int64_t> words_;  // for each of those
  std::vector<Utterance> ready_;
  size_t spoken_ = 0;  // phonemes of this text
  bool starts_sentence_ = true;
  std::set<std::u32string> missing_;  // already warned about
};

}  // namespace linnet
