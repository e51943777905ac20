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

constexpr double kBreathSeconds = 0.2;

// Symbols carry the number of their syllable and its part in place of a word's.
enum Part : uint8_t { kOnset, kNucleus, kCoda, kParts };

// The score's rests take the place of the lyrics' punctuation. There is none at the end, where it
// would make the voice trail off on what is often the longest note.
std::vector<Utterance> utterances_of(const VoiceConfig& config,
                                     std::span<const SungSyllable> syllables) {
  UtteranceBuilder builder(config, Quality::kHigh);
  const auto add_mark = [&](const std::u32string& mark) {
    if (config.ids.contains(mark)) builder.add(mark);
  };
  for (int64_t index = 0; index < std::ssize(syllables); ++index) {
    const SyllableSounds& sounds = syllables[index].sounds;
    builder.add(sounds.onset, index * kParts + kOnset);
    builder.add(sounds.nucleus, index * kParts + kNucleus);
    builder.add(sounds.coda, index * kParts + kCoda);
    if (index + 1 == std::ssize(syllables)) break;
    const bool breathes = ends_breath(syllables, index);
    if (breathes) add_mark(U",");
    if (breathes || syllables[index].ends_word) add_mark(U" ");
  }
  builder.end_sentence();
  return builder.take();
}

}  // namespace

bool ends_breath(std::span<const SungSyllable> syllables, size_t index) {
  return index + 1 == syllables.size() ||
         syllables[index + 1].start() - syllables[index].end() >= kBreathSeconds;
}

size_t phrase_length(std::span<const SungSyllable> syllables) {
  size_t symbols = 0;
  size_t whole_words = 0;
  for (size_t count = 1; count < syllables.size(); ++count) {
    const SungSyllable& last = syllables[count - 1];
    symbols += last.sounds.onset.size() + last.sounds.nucleus.size() + last.sounds.coda.size() + 1;
    if (last.ends_word) whole_words = count;
    const bool may_end =
        last.ends_word && std::min(count, syllables.size() - count) >= kFewestSyllables;
    if (may_end &&
        (last.ends_clause || ends_breath(syllables, count - 1) || count >= kMostSyllables)) {
      return count;
    }
    if (symbols > kMostSymbols) return whole_words > 0 ? whole_words : count;
  }
  return syllables.size();
}

Phrase make_phrase(const VoiceConfig& config, std::span<const SungSyllable> syllables) {
  Phrase phrase = {utterances_of(config, syllables), std::vector<Phrase::Ids>(syllables.size())};
  int64_t offset = 0;
  for (const Utterance& utterance : phrase.utterances) {
    for (const Symbol& symbol : utterance.symbols) {
      if (symbol.word == kNoWord || symbol.first_id == symbol.end_id) continue;
      Phrase::Ids& ids = phrase.syllables[symbol.word / kParts];
      const int64_t id = offset + static_cast<int64_t>(symbol.first_id);
      if (ids.first < 0) ids.first = id;
      if (symbol.word % kParts != kNucleus) continue;
      if (ids.nucleus < 0) ids.nucleus = id;
      if (ids.vowel < 0 && role_of(symbol.text.front()) == SymbolRole::kSound) ids.vowel = id;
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
