#include "tasks/speech/song/pronouncer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/unicode.h"
#include "tasks/speech/text_splitter.h"
#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

constexpr size_t kMaxSymbolsInWord = 100;  // far more than any has

// The notes of a word.
struct WordNotes {
  std::vector<size_t> syllable_starts;
  size_t end = 0;
};

std::u32string lowered(std::u32string text) {
  std::ranges::transform(text, text.begin(), to_lower_case);
  return text;
}

// Karaoke files shout, and "IT" would be spelled out.
bool is_all_capitals(std::span<const std::string> words) {
  return std::ranges::none_of(words, [](const std::string& word) {
    return word.find("[[") != std::string::npos ||
           std::ranges::any_of(from_utf8(word), is_lower_case);
  });
}

std::u32string_view without_end_marks(std::u32string_view word) {
  while (!word.empty() && role_of(word.back()) == SymbolRole::kPunctuation) word.remove_suffix(1);
  return word;
}

bool ends_clause(std::u32string_view word) {
  return word.find_first_of(U",:;.?!…—", without_end_marks(word).size()) != std::u32string::npos;
}

// Lyrics are no Markdown, so they go in as markup's text does. A word's place is its index.
std::vector<Passage> passages_of(std::span<const std::string> words, const TextOptions& options) {
  TextSplitter splitter(options);
  const bool shouts = is_all_capitals(words);
  for (int64_t index = 0; index < std::ssize(words); ++index) {
    const TextRange place = {{index, index}, {index + 1, index + 1}};
    std::u32string word = from_utf8(words[index]);
    if (shouts) word = lowered(std::move(word));
    for (std::u32string_view rest = word += ' '; !rest.empty();) {
      const size_t close = rest.starts_with(U"[[") ? rest.find(U"]]") : std::u32string_view::npos;
      if (close != std::u32string_view::npos) {
        splitter.add_word(rest.substr(0, close + 2), place, {}, rest.substr(2, close - 2));
        rest.remove_prefix(close + 2);
      } else {
        splitter.add_literal(rest.front(), place);
        rest.remove_prefix(1);
      }
    }
  }
  splitter.finish();
  std::vector<Passage> passages;
  while (std::optional<Passage> passage = splitter.next()) passages.push_back(std::move(*passage));
  return passages;
}

std::vector<WordNotes> words_of(const Score& score, std::vector<std::string>& texts) {
  std::vector<WordNotes> words;
  for (size_t index = 0; index < score.notes.size(); ++index) {
    const Note& note = score.notes[index];
    if (note.role == Note::Role::kStartsWord || index == 0) {
      words.emplace_back();
      texts.emplace_back();
    }
    if (note.role != Note::Role::kHolds || index == 0)
      words.back().syllable_starts.push_back(index);
    words.back().end = index + 1;
    texts.back() += note.text;
  }
  return words;
}

// A word that was not divided spreads its syllables over its notes, as karaoke files need.
std::vector<size_t> starts_for(const WordNotes& word, std::u32string_view phonemes) {
  std::vector<size_t> starts = word.syllable_starts;
  if (starts.size() > 1) return starts;
  const size_t count = std::min(syllables_of(phonemes).size(), word.end - starts.front());
  while (starts.size() < count) starts.push_back(starts.back() + 1);
  return starts;
}

}  // namespace

Pronouncer::Pronouncer(std::shared_ptr<SpeechEngine> engine, TextOptions options)
    : engine_(std::move(engine)), options_(std::move(options)) {}

std::vector<std::u32string> Pronouncer::phonemes_of(std::span<const std::string> words) const {
  Phonemizer phonemizer(engine_->voice().config, engine_->helper(), Quality::kHigh);
  std::vector<std::u32string> phonemes(words.size());
  std::vector<int64_t> places;  // of the words as the text's reader finds them
  const auto collect = [&](std::span<const Utterance> utterances) {
    for (const Utterance& utterance : utterances) {
      std::u32string* last = nullptr;
      for (const Symbol& symbol : utterance.symbols) {
        if (symbol.word != kNoWord) last = &phonemes[places[symbol.word]];
        if (last != nullptr) *last += symbol.text;
      }
      if (last != nullptr) *last += ' ';
    }
  };
  for (const Passage& passage : passages_of(words, options_)) {
    const int64_t first = std::ssize(places);
    for (const Word& word : passage.words) places.push_back(word.source.begin.characters);
    collect(phonemizer.add(passage, first));
  }
  collect(phonemizer.flush());
  return phonemes;
}

std::vector<size_t> Pronouncer::count_syllables(std::span<const std::string> words) const {
  std::vector<size_t> counts;
  for (const std::u32string& phonemes : phonemes_of(words)) {
    counts.push_back(std::max<size_t>(syllables_of(phonemes).size(), 1));
  }
  return counts;
}

std::vector<SungSyllable> Pronouncer::syllables(const Score& score) const {
  std::vector<std::string> texts;
  const std::vector<WordNotes> words = words_of(score, texts);
  const std::vector<std::u32string> phonemes = phonemes_of(texts);
  std::vector<SungSyllable> syllables;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::vector<size_t> starts = starts_for(words[index], phonemes[index]);
    const auto reject = [&](std::string_view problem) {
      fail(ErrorCode::kInvalidArgument, "{}: '{}' at {} {}", score.name,
           to_utf8(from_utf8(texts[index]).substr(0, 40)), score.notes[starts.front()].place,
           problem);
    };
    if (phonemes[index].size() > kMaxSymbolsInWord) reject("is too long for one word; divide it");
    const std::u32string written = lowered(from_utf8(texts[index]));
    std::vector<SyllableSounds> sounds =
        syllables_of(phonemes[index], starts.size(), without_end_marks(written));
    if (sounds.empty()) reject("makes no sound with this voice; write it as it should be sung");
    // The last vowel is held for any syllables that have none.
    for (size_t at = 0; at < sounds.size(); ++at) {
      const bool is_last = at + 1 == sounds.size();
      const size_t end = is_last ? words[index].end : starts[at + 1];
      syllables.push_back({std::move(sounds[at]),
                           std::span(score.notes).subspan(starts[at], end - starts[at]), is_last,
                           is_last && ends_clause(written)});
    }
  }
  return syllables;
}

}  // namespace linnet
