#include "tasks/speech/text/sentences.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/text_splitter.h"

namespace linnet::text {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr size_t kLongestTitle = 44;
constexpr size_t kLongestItem = 24;    // of a list with no bullets or capitals
constexpr size_t kNarrowestWrap = 56;  // unless the lines before have shown a narrower one
constexpr size_t kWidestWrap = 132;
constexpr size_t kMaxMarks = 24;  // of punctuation after a word

bool may_start_sentence(char32_t c) { return is_upper_case(c) || is_caseless_letter(c); }

bool is_dash(const Token& token) { return is_listed(token.said, "- -- --- – ―"); }

// "b)", "(b)" or "iv." before an item.
bool is_item_letter(const Token& token) {
  const bool is_short = token.word.size() == 1 || is_listed(token.word, "ii iii iv vi vii viii ix");
  return is_short && (token.trail == ")" || token.trail == ".");
}

// "exam-" at the end of a line, and "ple" on the next.
bool is_broken_word(const Token& first, const Token& second) {
  return second.line_before > 0 && second.lead.empty() && is_lower_case(second.initial()) &&
         !first.is_read && !second.is_read && first.trail.empty() && first.word.ends_with('-') &&
         first.end >= first.begin + 2 && first.glyphs.size() < TextSplitter::kMaxRun &&
         is_letter_or_digit(first.glyphs[first.end - 2].c) && !is_listed(second.word, "and or");
}

void mend_broken_word(Token& first, const Token& second) {
  const std::string_view stem = std::string_view(first.word).substr(0, first.word.size() - 1);
  const bool is_compound = stem.find_first_of("-0123456789") != kNone ||
                           second.word.find('-') != kNone ||
                           is_listed(stem, "self well half non third cross");
  if (!is_compound) first.glyphs.pop_back();
  first.absorb(second);
}

Word word_of(const Token& token) {
  const bool owns_dot = token.is_abbreviated && token.end < token.glyphs.size();
  const std::span<const Glyph> glyphs =
      std::span(token.glyphs).subspan(token.begin, token.end - token.begin + (owns_dot ? 1 : 0));
  return {.written = written_text(glyphs),
          .punctuated = written_text(token.glyphs),
          .source = {glyphs.front().source.begin, glyphs.back().source.end},
          .phonemes = token.phonemes};
}

}  // namespace

std::unique_ptr<const Language> Language::named(std::string_view name) {
  // espeak-ng's names may start with a family, and end with a variant.
  std::string code(name.substr(name.find('/') + 1));
  for (char& c : code) c = c == '_' ? '-' : static_cast<char>(to_lower_case(c));
  code = code.substr(0, code.find('+'));
  if (code == "en" || code.starts_with("en-")) return english_rules(code);
  return std::make_unique<Language>();
}

// An ordinal, an initial or a title: "3. Mai", "z. B.", "Mme. Curie".
bool Language::is_doubtful(std::span<const Token> sentence) const {
  const Token& token = sentence.back();
  const std::u32string word = from_utf8(token.word);
  if (is_caseless_letter(word.back()) || is_combining_mark(word.back())) return false;
  return !is_lower_case(word.back()) || word.size() == 1 || word.find('.') != kNone ||
         is_listed(token.word, "Dr Dra Prof Mr Mrs Mme Mlle Sr Sra Srta Sig St Nr Hr Fr bzw ca");
}

bool Language::ends_sentence(std::span<const Token> /*sentence*/, const Token& /*next*/) const {
  return false;
}

std::optional<std::string> Language::say_as(std::string_view text, SayAs kind,
                                            std::string_view /*format*/) const {
  if (kind == SayAs::kCardinal) return std::string(text);
  if (kind != SayAs::kCharacters && kind != SayAs::kDigits && kind != SayAs::kTelephone) return {};
  std::u32string spaced;
  for (const char32_t c : from_utf8(text)) {
    if (!is_letter_or_digit(c)) continue;
    if (!spaced.empty()) spaced += ' ';
    spaced += to_upper_case(c);
  }
  return to_utf8(spaced);
}

void PassageBuilder::add(const Token& token, bool ends_sentence) {
  for (const Cue& cue : token.cues) apply(cue);
  std::string_view trail = token.trail;
  // One dot serves both an abbreviation and its sentence.
  const bool keeps_dot = ends_sentence && trail.find_first_of(".?!:,;", 1) == kNone;
  if (token.is_abbreviated && !keeps_dot) trail.remove_prefix(1);
  if (token.said.empty() || is_dash(token)) {
    if (!has_text() || passage_.text.size() > 2 * TextSplitter::kMaxPassage) return;
    if (is_dash(token) && passage_.text.back() != U'—') append(" —");
    // Its quotes and brackets go with it.
    return append(trail.substr(
        std::min({token.lead.size(), trail.size(), trail.find_first_not_of("\"')]")})));
  }
  if (passage_.text.size() >= TextSplitter::kMaxPassage) cut(/*ends_sentence=*/false);
  if (has_text()) append(" ");
  append(token.lead);
  Word word = word_of(token);
  word.begin = passage_.text.size();
  append(token.said);
  word.end = passage_.text.size();
  append(trail);
  passage_.words.push_back(std::move(word));
}

void PassageBuilder::append(std::string_view text) { passage_.text += from_utf8(text); }

void PassageBuilder::apply(const Cue& cue) {
  if (const auto* mark = std::get_if<Mark>(&cue)) {
    passage_.marks.push_back(*mark);
    passage_.marks.back().word = passage_.words.size();
  } else if (const auto* seconds = std::get_if<double>(&cue)) {
    if (has_text() || !passage_.marks.empty()) cut(/*ends_sentence=*/false);
    passage_.pause_before = passage_.pause_before.value_or(0) + *seconds;
  } else if (std::get<Delivery>(cue) != passage_.delivery) {
    if (has_text()) cut(/*ends_sentence=*/false);
    passage_.delivery = std::get<Delivery>(cue);
  }
}

void PassageBuilder::cut(bool ends_sentence) {
  Passage passage = std::exchange(passage_, {});
  passage_.delivery = passage.delivery;
  const bool has_words =
      std::ranges::any_of(passage.text, is_letter_or_digit) ||
      std::ranges::any_of(passage.words, [](const Word& word) { return !word.phonemes.empty(); });
  if (!has_words && !inside_sentence_) {
    passage.text.clear();
    passage.words.clear();
    for (Mark& mark : passage.marks) mark.word = 0;
  }
  const bool has_cues = passage.pause_before || !passage.marks.empty();
  if (passage.text.empty() && !has_cues && !(inside_sentence_ && ends_sentence)) return;
  inside_sentence_ = !ends_sentence && (inside_sentence_ || has_words);
  passage.ends_sentence = !inside_sentence_;
  ready_.push_back(std::move(passage));
}

Sentences::Sentences(const TextOptions& options)
    : options_(options), language_(Language::named(options.language)) {}

void Sentences::foresee(char32_t initial) {
  if (tokens_.empty() || !is_letter_or_digit(initial)) return;
  if (may_start_sentence(initial) && stops_plainly()) return end_sentence();
  // The comma of "March 4, 2031" ends no clause.
  const bool in_date = is_digit(initial) && is_digit(tokens_.back().initial());
  if (options_.cuts_clauses && tokens_.back().has_clause_mark() && !in_date) {
    flush(/*ends_sentence=*/false);
    builder_.cut(/*ends_sentence=*/false);
  }
}

void Sentences::add(Token token) {
  if (attach(token)) return;
  if (!tokens_.empty()) {
    Token& last = tokens_.back();
    if (after_cell_ && !last.has_clause_mark() && !last.has_stop()) last.trail += ',';
    if (line_stands_alone(token) || stops_before(token)) {
      end_sentence();
    } else if (can_read_before(token)) {
      flush(/*ends_sentence=*/false);
    }
  }
  after_cell_ = false;
  token.starts_sentence = !std::exchange(in_sentence_, true);
  token.cues = std::exchange(cues_, {});
  length_ += token.glyphs.size() + 1;
  const bool is_settled = token.is_read || (options_.lexicon && options_.lexicon->has(token));
  std::vector<Token> parts;
  if (!is_settled) parts = language_->words_in(token, tokens_);
  if (parts.empty()) tokens_.push_back(std::move(token));
  std::ranges::move(parts, std::back_inserter(tokens_));
}

// Punctuation that stands apart, and the rest of a broken word, go with the token before.
bool Sentences::attach(const Token& token) {
  if (tokens_.empty()) return token.word.empty();
  Token& last = tokens_.back();
  if (token.word.empty()) {
    const bool opens = is_one_of(token.glyphs.front().c, U"([{«¿¡");
    if (last.glyphs.size() - last.end >= kMaxMarks || (opens && last.has_stop())) return true;
    // Between sentences, a dash opens a line of dialogue.
    if (token.trail == "—" && stops_plainly()) return true;
    if (opens) last.trail += ' ';
    last.glyphs.insert(last.glyphs.end(), token.glyphs.begin(), token.glyphs.end());
    last.trail += token.trail;
    return true;
  }
  if (!is_broken_word(last, token)) return false;
  mend_broken_word(last, token);
  wrap_width_ = std::max(wrap_width_, token.line_before);
  length_ += token.glyphs.size();
  return true;
}

bool Sentences::stops_plainly() const {
  const Token& last = tokens_.back();
  if (!last.has_stop()) return false;
  if (!last.has_dot() || last.is_read || last.trail.find_first_of(".?!", 1) != kNone) return true;
  return !(options_.lexicon && options_.lexicon->abbreviates(last)) &&
         !language_->is_doubtful(tokens_);
}

bool Sentences::stops_before(const Token& next) const {
  const Token& last = tokens_.back();
  if (!last.has_stop()) return false;
  if (last.trail.find_first_of("?!") != kNone) return !is_lower_case(next.initial());
  if (options_.lexicon && options_.lexicon->abbreviates(last)) return false;
  const bool may_start = may_start_sentence(next.initial()) || next.is_read;
  return (may_start && stops_plainly()) || language_->ends_sentence(tokens_, next);
}

// Whether the line before `next` is an item of a list with no bullets or capitals: a very short
// line, after another or after an introduction.
bool Sentences::continues_list(const Token& next) {
  const Token& last = tokens_.back();
  // A wrap, however narrow, would have left no room for the next word.
  if (next.line_before + next.glyphs.size() >= kLongestItem || !last.trail.empty() ||
      last.word.ends_with('-') || language_->needs_sequel(last)) {
    return false;
  }
  const auto first = std::find_if(tokens_.rbegin(), tokens_.rend(),
                                  [](const Token& token) { return token.line_before > 0; });
  if (first == tokens_.rend()) return false;
  const auto earlier = std::next(first);
  if (earlier == tokens_.rend() || earlier->trail == ":") return true;
  // Once a line has ended in a word such as "the", this is prose in a very narrow column.
  const auto runs_on = [&](const Token& word, const Token& after) {
    return after.line_before > 0 && language_->needs_sequel(word);
  };
  if (first->line_before > kLongestItem ||
      std::ranges::adjacent_find(tokens_, runs_on) != tokens_.end()) {
    return false;
  }
  // The line before was taken to run on, and can still get a pause.
  if (earlier->trail.empty()) earlier->trail = ",";
  return true;
}

// Tells a title or an item of a plain list from a hard wrap, which has no room for the next word.
bool Sentences::line_stands_alone(const Token& next) {
  const size_t length = next.line_before;
  if (length == 0) return false;
  const Token& last = tokens_.back();
  if (is_item_letter(next) && (last.trail == ":" || last.trail == ";")) return true;
  if (continues_list(next)) return true;
  const bool may_start =
      may_start_sentence(next.initial()) || is_digit(next.initial()) || is_item_letter(next);
  const bool runs_on = !may_start || last.trail.ends_with(',') || language_->needs_sequel(last);
  if (runs_on) {
    wrap_width_ = std::max(wrap_width_, length);
    return false;
  }
  if (length > kWidestWrap || (last.trail.empty() && language_->is_opener(next))) return true;
  const size_t width = wrap_width_ > 0 ? 3 * wrap_width_ / 4 : kNarrowestWrap;
  return length <= kLongestTitle && length + 1 + next.glyphs.size() <= width;
}

// A long sentence is read in stretches, which end where no rule or phrase looks across.
bool Sentences::can_read_before(const Token& next) const {
  if (length_ < TextSplitter::kMaxPassage / 2) return false;
  if (length_ >= 2 * TextSplitter::kMaxPassage) return true;
  const auto is_plain = [](const Token& token) {
    return is_lower_case(token.initial()) && !token.has_dot();
  };
  const std::span<const Token> recent =
      std::span(tokens_).last(std::min(tokens_.size(), Lexicon::kMaxWords));
  const auto may_start_phrase = [&](const Token& token) {
    return options_.lexicon && options_.lexicon->starts_phrase(token);
  };
  return is_plain(next) && std::ranges::none_of(recent, may_start_phrase) &&
         std::ranges::all_of(recent.last(std::min<size_t>(recent.size(), 2)), is_plain);
}

void Sentences::read(std::vector<Token>& tokens) const {
  if (options_.lexicon) options_.lexicon->apply(tokens);
  language_->read(tokens);
}

std::string Sentences::read_alone(std::vector<Token> tokens) const {
  read(tokens);
  std::string text;
  for (const Token& token : tokens) {
    if (!text.empty()) text += ' ';
    text += token.lead + token.said + token.trail.substr(token.is_abbreviated ? 1 : 0);
  }
  return text;
}

void Sentences::flush(bool ends_sentence) {
  read(tokens_);
  for (const Token& token : tokens_) {
    builder_.add(token, ends_sentence && &token == &tokens_.back());
  }
  tokens_.clear();
  length_ = 0;
}

void Sentences::end_sentence() {
  flush(/*ends_sentence=*/true);
  builder_.cut(/*ends_sentence=*/true);
  in_sentence_ = false;
}

void Sentences::end_block() {
  end_sentence();
  wrap_width_ = 0;
}

void Sentences::pause(bool after_line) {
  if (after_line || (!tokens_.empty() && stops_plainly())) end_sentence();
}

void Sentences::finish() {
  // Marks after the last word stay with it, while a pause makes a passage of its own.
  flush(/*ends_sentence=*/true);
  for (const Cue& cue : std::exchange(cues_, {})) {
    if (!std::holds_alternative<Mark>(cue) && builder_.has_text()) end_sentence();
    builder_.apply(cue);
  }
  end_block();
}

}  // namespace linnet::text
