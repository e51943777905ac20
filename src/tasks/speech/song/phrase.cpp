#include "tasks/speech/song/phrase.h"

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

// A voice mumbles a word or two, and a long phrase is long in coming.
constexpr size_t kFewestSyllables = 5;
constexpr size_t kMostSyllables = 20;
constexpr size_t kMostSymbols = 150;

constexpr double kBreathSeconds = 0.2;  // the shortest rest that the voice is told of

bool has_breath_after(std::span<const SungSyllable> syllables, size_t index) {
  return index + 1 < syllables.size() &&
         syllables[index + 1].start - syllables[index].end >= kBreathSeconds;
}

// Symbols carry the number of their syllable and its part in place of a word's.
enum Part : uint8_t { kOnset, kNucleus, kCoda, kParts };

}  // namespace

size_t phrase_length(std::span<const SungSyllable> syllables) {
  size_t symbols = 0;
  size_t last_word_end = 0;
  for (size_t count = 1; count < syllables.size(); ++count) {
    const SungSyllable& last = syllables[count - 1];
    symbols += last.sounds.onset.size() + last.sounds.nucleus.size() + last.sounds.coda.size() + 1;
    if (last.ends_word) last_word_end = count;
    const bool pauses =
        last.ends_word && (last.ends_clause || has_breath_after(syllables, count - 1));
    if (pauses && count >= kFewestSyllables && syllables.size() - count >= kFewestSyllables)
      return count;
    if (count >= kMostSyllables + kFewestSyllables || symbols > kMostSymbols) {
      return last_word_end > 0 ? last_word_end : count;
    }
  }
  return syllables.size();
}

Phrase make_phrase(const VoiceConfig& config, std::span<const SungSyllable> syllables) {
  UtteranceBuilder builder(config, Quality::kHigh);
  const auto add_mark = [&](const std::u32string& mark) {
    if (config.ids.contains(mark)) builder.add(mark);
  };
  for (int64_t index = 0; index < std::ssize(syllables); ++index) {
    const SungSyllable& syllable = syllables[index];
    builder.add(syllable.sounds.onset, index * kParts + kOnset);
    std::u32string nucleus = syllable.sounds.nucleus;
    builder.add(nucleus, index * kParts + kNucleus);
    builder.add(syllable.sounds.coda, index * kParts + kCoda);
    const bool is_last = index + 1 == std::ssize(syllables);
    const bool breathes = has_breath_after(syllables, index);
    if (breathes) add_mark(U",");
    if (is_last) add_mark(U",");
    if (!is_last && (breathes || syllable.ends_word)) add_mark(U" ");
  }
  builder.end_sentence();

  Phrase phrase = {builder.take(),
                   std::vector<Phrase::Ids>(syllables.size(), {.first = -1, .vowel = -1})};
  int64_t offset = 0;
  for (const Utterance& utterance : phrase.utterances) {
    for (const Symbol& symbol : utterance.symbols) {
      if (symbol.word == kNoWord) continue;
      Phrase::Ids& ids = phrase.syllables[symbol.word / kParts];
      const Range own = {offset + static_cast<int64_t>(symbol.first_id),
                         offset + static_cast<int64_t>(symbol.end_id)};
      if (ids.first < 0) ids.first = own.begin;
      if (symbol.word % kParts != kNucleus) continue;
      ids.nucleus = ids.nucleus.hull(own);
      if (ids.vowel < 0 && role_of(symbol.text.front()) == SymbolRole::kSound)
        ids.vowel = own.begin;
    }
    offset += std::ssize(utterance.ids);
  }
  for (size_t index = 0; index < syllables.size(); ++index) {
    if (phrase.syllables[index].vowel >= 0) continue;
    fail(ErrorCode::kModel, "the voice has no symbol for the vowel '{}'",
         to_utf8(syllables[index].sounds.nucleus));
  }
  return phrase;
}

}  // namespace linnet
