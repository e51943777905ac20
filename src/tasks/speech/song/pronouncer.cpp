#include "tasks/speech/song/pronouncer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/unicode.h"
#include "tasks/speech/song/lyric_spelling.h"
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

// `code` is as "en". Languages are as "en-us", "en_GB" or "gmw/en".
bool is_language(std::string_view language, std::string_view code) {
  language.remove_prefix(language.rfind('/') + 1);
  return language.substr(0, language.find_first_of("-_+")) == code;
}

bool ends_clause(std::u32string_view word) {
  while (!word.empty() && role_of(word.back()) == SymbolRole::kPunctuation) {
    if (std::u32string_view(U",:;.?!…—").find(word.back()) != std::u32string_view::npos)
      return true;
    word.remove_suffix(1);
  }
  return false;
}

// Lyrics are no Markdown, so they go in as markup's text does. A word's place is its index.
std::vector<Passage> passages_of(std::span<const std::string> words, const TextOptions& options) {
  TextSplitter splitter(options);
  std::vector<std::u32string> respelled;
  for (const std::string& word : words) respelled.push_back(from_utf8(word));
  respell_lyrics(respelled, is_language(options.language, "en"));
  for (int64_t index = 0; index < std::ssize(words); ++index) {
    const TextRange place = {{index, index}, {index + 1, index + 1}};
    for (std::u32string_view rest = respelled[index] += ' '; !rest.empty();) {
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

std::vector<WordNotes> written_words(const Score& score) {
  std::vector<WordNotes> words;
  for (size_t index = 0; index < score.notes.size(); ++index) {
    const Note& note = score.notes[index];
    if (note.role == Note::Role::kStartsWord || index == 0) words.emplace_back();
    if (note.role != Note::Role::kHolds || index == 0)
      words.back().syllable_starts.push_back(index);
    words.back().end = index + 1;
  }
  return words;
}

std::vector<WordNotes> words_of(const Score& score) {
  std::vector<WordNotes> words;
  for (const WordNotes& word : written_words(score)) {
    const std::vector<size_t>& starts = word.syllable_starts;
    std::vector<std::u32string> syllables;
    for (const size_t start : starts) syllables.push_back(from_utf8(score.notes[start].text));
    if (!is_refrain(syllables)) {
      words.push_back(word);
      continue;
    }
    for (size_t at = 0; at < starts.size(); ++at) {
      words.push_back({{starts[at]}, at + 1 < starts.size() ? starts[at + 1] : word.end});
    }
  }
  return words;
}

std::string text_of(const WordNotes& word, const Score& score) {
  std::string text;
  for (const size_t start : word.syllable_starts) text += score.notes[start].text;
  return text;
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
  const std::vector<WordNotes> words = words_of(score);
  std::vector<std::string> texts;
  for (const WordNotes& word : words) texts.push_back(text_of(word, score));
  const std::vector<std::u32string> phonemes = phonemes_of(texts);
  std::vector<SungSyllable> syllables;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::vector<size_t> starts = starts_for(words[index], phonemes[index]);
    const auto reject = [&](std::string_view problem) {
      fail(ErrorCode::kInvalidArgument, "{}: '{}' at {} {}", score.name,
           to_utf8(from_utf8(texts[index]).substr(0, 40)), score.notes[starts.front()].place,
           problem);
    };
    if (phonemes[index].size() > kMaxSymbolsInWord)
      reject("is too long for one word; divide it with spaces");
    const std::u32string written = from_utf8(texts[index]);
    std::vector<SyllableSounds> sounds = syllables_of(
        phonemes[index], starts.size(), bare_word(written), is_language(options_.language, "fr"));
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
