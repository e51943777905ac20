#include "tasks/speech/phonemizer.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "tasks/speech/own_phonemizer.h"
#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

// espeak-ng silently drops what does not fit its list of 1000 phonemes, some of which it never
// prints. Numbers and spelled-out words get there from little text.
constexpr size_t kLongestTrustedClause = 500;

constexpr size_t kNone = std::u32string_view::npos;
constexpr char32_t kSentenceEnd = '\n';
constexpr std::u32string_view kClauseMarks = U",:;.?!";

// espeak-ng reads one of these in place of a word whose phonemes are given, so that the words
// around it sound as they do inside a sentence. The second begins with a vowel, for "the apple".
constexpr std::array<std::u32string_view, 2> kStandIns = {U"Fazlom", U"Azlom"};
constexpr std::u32string_view kStandInEnding = U"zlom";

// espeak-ng brackets foreign words with their language, as in "(en)".
std::u32string without_language_marks(std::u32string phonemes) {
  for (size_t open = phonemes.find('('); open != kNone; open = phonemes.find('(')) {
    const size_t close = phonemes.find(')', open);
    if (close == kNone) break;
    phonemes.erase(open, close + 1 - open);
  }
  return phonemes;
}

std::u32string phonemes_of(const Clause& clause) {
  return decomposed(without_language_marks(clause.phonemes));
}

std::u32string phonemes_of(std::span<const Clause> clauses) {
  std::u32string phonemes;
  for (const Clause& clause : clauses)
    phonemes += (phonemes.empty() ? U"" : U" ") + phonemes_of(clause);
  return phonemes;
}

std::u32string given_phonemes(const Word& word) {
  std::u32string phonemes = decomposed(word.phonemes);
  std::ranges::replace_if(phonemes, is_space, U' ');
  return phonemes;
}

// A word of a passage, or what lies between two.
struct Stretch {
  std::u32string_view text;
  const Word* word = nullptr;
  int64_t index = kNoWord;

  bool has_phonemes() const { return word != nullptr && !word->phonemes.empty(); }

  // Whether espeak-ng may say something for it.
  bool needs_reading() const {
    const auto is_read = [](char32_t c) {
      return is_letter_or_digit(c) || general_category(c).front() == 'S' ||
             std::u32string_view(U"#%&*/@\\§").find(c) != kNone;
    };
    return !has_phonemes() && std::ranges::any_of(text, is_read);
  }
};

std::vector<Stretch> stretches_of(const Passage& passage) {
  const std::u32string_view text = passage.text;
  std::vector<Stretch> stretches;
  size_t done = 0;
  for (const Word& word : passage.words) {
    const size_t begin = std::clamp(word.begin, done, text.size());
    if (begin > done) stretches.push_back({text.substr(done, begin - done)});
    done = std::clamp(word.end, begin, text.size());
    stretches.push_back({text.substr(begin, done - begin), &word, &word - passage.words.data()});
  }
  if (done < text.size()) stretches.push_back({text.substr(done)});
  return stretches;
}

// What espeak-ng would leave of punctuation.
std::u32string clause_marks_of(std::u32string_view text) {
  std::u32string marks;
  if (const size_t mark = text.find_first_of(kClauseMarks); mark != kNone) {
    marks = text[mark];
  } else if (text.find_first_of(U"–—…") != kNone) {
    marks = U", ";
  }
  if (!marks.ends_with(' ') && text.find_first_of(U" -") != kNone) marks += ' ';
  return marks;
}

// The clause marks and `other_marks` of a gap between words, with the break of what was `read` for
// it.
std::u32string marks_as_written(std::u32string_view gap, std::u32string_view other_marks,
                                std::u32string_view read) {
  std::u32string marks;
  for (const char32_t c : gap) {
    if (c == ' ' || kClauseMarks.find(c) != kNone || other_marks.find(c) != kNone) marks += c;
  }
  if (read.find(kSentenceEnd) != kNone) {
    marks.insert(std::min(marks.find(' '), marks.size()), 1, kSentenceEnd);
  } else if (read.ends_with(' ') && marks.find(' ') == kNone) {
    marks += ' ';
  }
  return marks;
}

size_t stand_in_for(const Word& word) {
  const auto first = std::ranges::find(word.phonemes, SymbolRole::kSound, role_of);
  return first != word.phonemes.end() && is_vowel(*first) ? 1 : 0;
}

// Where `word` next is in `phonemes`, whatever its stress, as a start and a length.
std::optional<std::pair<size_t, size_t>> find_word(std::u32string_view phonemes, size_t from,
                                                   std::u32string word) {
  const auto is_stress = [](char32_t c) { return role_of(c) == SymbolRole::kStress; };
  std::erase_if(word, is_stress);
  for (size_t start = from; start < phonemes.size() && !word.empty(); ++start) {
    size_t matched = 0;
    for (size_t end = start; end < phonemes.size(); ++end) {
      if (is_stress(phonemes[end])) continue;
      if (phonemes[end] != word[matched]) break;
      if (++matched == word.size()) return std::pair(start, end + 1 - start);
    }
  }
  return std::nullopt;
}

}  // namespace

PhonemeHelper::PhonemeHelper(const VoiceConfig& config) : voice_(config.espeak_voice) {
  if (config.phoneme_type != PhonemeType::kEspeak) return;
  if (voice_ == "ar") {
    warn("Arabic vowel marks are not added for you; text without them will be mispronounced");
  }
  if (OwnPhonemizer::is_set()) return;
  try {
    process_.emplace(EspeakProcess::default_program(), voice_);
  } catch (const Error& error) {
    log_message(LogLevel::kInfo, error.what());
  }
}

std::vector<std::vector<Clause>> PhonemeHelper::phonemize(
    std::span<const std::u32string_view> texts) {
  if (auto answers = ask_own_phonemizer(texts, voice_)) return std::move(*answers);
  const std::lock_guard lock(mutex_);
  if (!process_) process_.emplace(EspeakProcess::default_program(), voice_);
  try {
    return process_->phonemize_each(texts);
  } catch (const Error&) {
    process_.reset();
    throw;
  }
}

Phonemizer::Phonemizer(const VoiceConfig& config, std::shared_ptr<PhonemeHelper> helper,
                       Quality quality)
    : family_(*config.family),
      helper_(config.phoneme_type == PhonemeType::kEspeak ? std::move(helper) : nullptr),
      builder_(config, quality) {}

std::vector<Utterance> Phonemizer::add(const Passage& passage, std::optional<int64_t> first_word) {
  const std::vector<Stretch> stretches = stretches_of(passage);
  const bool has_phonemes = std::ranges::any_of(stretches, &Stretch::has_phonemes);
  const bool is_literal = helper_ == nullptr || passage.is_phonemes;
  const bool has_marks =
      !is_literal && passage.text.find_first_of(family_.traits().punctuation) != kNone;
  Spelling spelling;
  if (is_literal || std::ranges::none_of(stretches, &Stretch::needs_reading)) {
    spelling = spell_without_espeak(passage, is_literal);
  } else {
    std::optional<std::u32string> ipa =
        has_phonemes ? read_with_stand_ins(passage) : read(passage.text, passage.ends_sentence);
    spelling.symbols = family_.respelled(ipa ? *ipa : read_in_pieces(passage));
    if (first_word || has_marks) spelling.words = find_words(passage, spelling.symbols);
  }
  if (has_marks) restore_marks(passage, spelling);
  build(spelling, first_word);
  if (passage.ends_sentence) builder_.end_sentence();
  return builder_.take();
}

std::vector<Utterance> Phonemizer::flush() {
  builder_.end_sentence();
  return builder_.take();
}

Phonemizer::Spelling Phonemizer::spell_without_espeak(const Passage& passage,
                                                      bool is_literal) const {
  Spelling spelling;
  for (const Stretch& stretch : stretches_of(passage)) {
    if (stretch.has_phonemes()) {
      spelling.symbols += family_.respelled(given_phonemes(*stretch.word));
    } else if (is_literal && !passage.is_phonemes) {
      spelling.symbols += family_.respelled(decomposed(stretch.text));
    } else {
      spelling.symbols += is_literal ? decomposed(stretch.text) : clause_marks_of(stretch.text);
    }
    spelling.words.resize(spelling.symbols.size(), stretch.index);
  }
  if (!passage.ends_sentence && !spelling.symbols.empty()) {
    spelling.symbols += ' ';
    spelling.words.push_back(kNoWord);
  }
  return spelling;
}

std::u32string Phonemizer::read(std::u32string_view text, bool ends_sentence) {
  const std::vector<Clause> clauses = std::move(helper_->phonemize({&text, 1}).front());
  const auto too_long = [](const Clause& clause) {
    return clause.phonemes.size() > kLongestTrustedClause;
  };
  if (text.size() > 1 && std::ranges::any_of(clauses, too_long)) {
    const size_t space = text.rfind(' ', text.size() / 2);
    const size_t half = space != kNone && space > 0 ? space : text.size() / 2;
    const std::u32string first = read(text.substr(0, half), /*ends_sentence=*/false);
    return first + read(text.substr(half), ends_sentence);
  }
  std::u32string all;
  for (const Clause& clause : clauses) {
    // espeak-ng takes the end of any text for the end of a sentence.
    const bool only_cut = !ends_sentence && &clause == &clauses.back() && clause.mark == '\0';
    std::u32string phonemes = phonemes_of(clause);
    if (clause.mark != '\0') phonemes += static_cast<char32_t>(clause.mark);
    if (clause.ends_sentence && !only_cut) {
      phonemes += kSentenceEnd;
    } else if (!phonemes.empty()) {
      phonemes += ' ';
    }
    all += phonemes;
  }
  return all;
}

// Nothing if the stand-ins cannot be told from the rest.
std::optional<std::u32string> Phonemizer::read_with_stand_ins(const Passage& passage) {
  if (passage.text.find(kStandInEnding) != kNone) return std::nullopt;
  std::u32string text;
  for (const Stretch& stretch : stretches_of(passage)) {
    text += stretch.has_phonemes() ? kStandIns[stand_in_for(*stretch.word)] : stretch.text;
  }
  const std::vector<std::vector<Clause>> alone = helper_->phonemize(kStandIns);
  std::u32string phonemes = read(text, passage.ends_sentence);
  size_t done = 0;
  for (const Word& word : passage.words) {
    if (word.phonemes.empty()) continue;
    const auto found = find_word(phonemes, done, phonemes_of(alone[stand_in_for(word)]));
    if (!found) return std::nullopt;
    const std::u32string given = given_phonemes(word);
    phonemes.replace(found->first, found->second, given);
    done = found->first + given.size();
  }
  return phonemes;
}

// Reads the text between the words whose phonemes are given, each piece by itself.
std::u32string Phonemizer::read_in_pieces(const Passage& passage) {
  std::u32string phonemes;
  std::u32string piece;
  const auto end_piece = [&](bool ends_sentence) {
    // Marks that come before any word would be read out.
    const size_t marks = std::min(piece.find_first_not_of(U",:;.?!\"')”’ "), piece.size());
    phonemes += clause_marks_of(piece.substr(0, marks));
    if (marks < piece.size()) phonemes += read(piece.substr(marks), ends_sentence);
    piece.clear();
  };
  for (const Stretch& stretch : stretches_of(passage)) {
    if (stretch.has_phonemes()) {
      end_piece(/*ends_sentence=*/false);
      phonemes += given_phonemes(*stretch.word);
    } else {
      piece += stretch.text;
    }
  }
  if (!passage.ends_sentence) piece += ' ';
  end_piece(passage.ends_sentence);
  return phonemes;
}

std::vector<int64_t> Phonemizer::find_words(const Passage& passage, std::u32string_view symbols) {
  const std::vector<Stretch> stretches = stretches_of(passage);
  std::vector<std::u32string_view> texts;
  for (const Stretch& stretch : stretches) {
    if (stretch.needs_reading()) texts.push_back(stretch.text);
  }
  const std::vector<std::vector<Clause>> answers = helper_->phonemize(texts);
  auto answer = answers.begin();
  std::vector<WordAlone> words;
  for (const Stretch& stretch : stretches) {
    if (!stretch.has_phonemes() && !stretch.needs_reading()) continue;
    const std::u32string ipa =
        stretch.has_phonemes() ? given_phonemes(*stretch.word) : phonemes_of(*answer++);
    words.push_back({family_.respelled(ipa), stretch.index});
  }
  return align_words(symbols, words);
}

// Some voices read the quotes, brackets and dashes that espeak-ng drops or changes.
void Phonemizer::restore_marks(const Passage& passage, Spelling& spelling) const {
  const std::u32string_view marks = family_.traits().punctuation;
  const std::vector<Stretch> stretches = stretches_of(passage);
  std::vector<int64_t>& words = spelling.words;
  for (size_t index = 0; index < stretches.size(); ++index) {
    const Stretch& gap = stretches[index];
    if (gap.word != nullptr || gap.needs_reading() || gap.text.find_first_of(marks) == kNone)
      continue;
    // What stands between the words on either side, if both are heard.
    auto begin = words.begin();
    auto end = words.end();
    if (index > 0) {
      begin = std::find(words.rbegin(), words.rend(), stretches[index - 1].index).base();
      if (begin == words.begin()) continue;
    }
    if (index + 1 < stretches.size()) {
      end = std::find(begin, end, stretches[index + 1].index);
      if (end == words.end()) continue;
    }
    const std::u32string old = spelling.symbols.substr(begin - words.begin(), end - begin);
    if (std::ranges::count(old, SymbolRole::kSound, role_of) > 0) continue;
    const std::u32string written = marks_as_written(gap.text, marks, old);
    spelling.symbols.replace(begin - words.begin(), old.size(), written);
    words.insert(words.erase(begin, end), written.size(), kNoWord);
  }
}

void Phonemizer::build(const Spelling& spelling, std::optional<int64_t> first_word) {
  const std::u32string_view symbols = spelling.symbols;
  const auto word_at = [&](size_t index) {
    return first_word && spelling.words[index] != kNoWord ? *first_word + spelling.words[index]
                                                          : kNoWord;
  };
  for (size_t begin = 0, end = 0; begin < symbols.size(); begin = end) {
    ++end;
    if (symbols[begin] == kSentenceEnd) {
      builder_.end_sentence();
      continue;
    }
    while (end < symbols.size() && symbols[end] != kSentenceEnd && word_at(end) == word_at(begin)) {
      ++end;
    }
    builder_.add(symbols.substr(begin, end - begin), word_at(begin));
  }
}

}  // namespace linnet
