#include "tasks/speech/text_splitter.h"

#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/cleaner.h"
#include "tasks/speech/text/markdown.h"
#include "tasks/speech/text/sentences.h"
#include "tasks/speech/text/tokenizer.h"

namespace linnet {
namespace {

using text::Glyph;
using text::is_one_of;
using text::tidied;

TextRange advance(TextPosition& position, char32_t c) {
  const TextPosition begin = position;
  ++position.characters;
  position.bytes += c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
  return {begin, position};
}

// Cuts phonemes into a passage for each line or sentence.
class PhonemeSplitter {
 public:
  explicit PhonemeSplitter(std::deque<Passage>& ready) : ready_(ready) {}

  void add(char32_t c, TextRange source) {
    const std::u32string& so_far = passage_.text;
    if (c == U'\uFEFF') return;
    if (!is_space(c)) {
      if (so_far.size() >= 2 * TextSplitter::kMaxPassage) cut(/*ends_sentence=*/false);
      return add_symbol(c, source);
    }
    if (so_far.empty()) return;
    if (is_one_of(c, text::kLineBreaks) || is_one_of(so_far.back(), U".?!")) {
      cut(/*ends_sentence=*/true);
    } else if (so_far.size() >= TextSplitter::kMaxPassage) {
      cut(/*ends_sentence=*/false);
    } else if (so_far.back() != ' ') {
      passage_.text += ' ';
    }
  }

  void cut(bool ends_sentence) {
    if (passage_.text.empty() && !inside_sentence_) return;
    inside_sentence_ = !ends_sentence;
    passage_.ends_sentence = ends_sentence;
    passage_.is_phonemes = true;
    ready_.push_back(std::exchange(passage_, {}));
  }

 private:
  void add_symbol(char32_t c, TextRange source) {
    const bool is_mark = is_one_of(c, U".,:;?!…—\"“”()");
    const size_t at = passage_.text.size();
    passage_.text += c;
    std::vector<Word>& words = passage_.words;
    if (!is_mark && (words.empty() || words.back().end != at)) {
      words.push_back({.begin = at, .source = source});
    }
    if (words.empty()) return;
    const std::string symbol = to_utf8({&c, 1});
    words.back().punctuated += symbol;
    if (is_mark) return;
    words.back().written += symbol;
    words.back().end = at + 1;
    words.back().source.end = source.end;
  }

  std::deque<Passage>& ready_;
  Passage passage_;
  bool inside_sentence_ = false;
};

// A word that markup makes, which is all in one place. It may have been written as nothing.
std::vector<Glyph> glyphs_at(std::u32string_view written, TextRange source) {
  std::vector<Glyph> glyphs;
  for (const char32_t c : tidied(written)) glyphs.push_back({c, c, source});
  if (glyphs.empty()) glyphs.push_back({'_', 0, source});
  return glyphs;
}

}  // namespace

struct TextSplitter::Stages {
  explicit Stages(const TextOptions& options) : sentences(options) {
    if (options.is_phonemes) phonemes.emplace(sentences.ready());
  }

  text::Sentences sentences;
  text::Tokenizer tokenizer{sentences};
  text::Emphasis emphasis{tokenizer};
  text::Brackets brackets{emphasis};
  text::Blocks blocks{brackets};
  text::Cleaner cleaner;
  std::optional<PhonemeSplitter> phonemes;  // in place of all those
  TextPosition position;
  bool has_markdown = false;
};

TextSplitter::TextSplitter(const TextOptions& options)
    : stages_(std::make_unique<Stages>(options)) {}
TextSplitter::TextSplitter(TextSplitter&&) noexcept = default;
TextSplitter& TextSplitter::operator=(TextSplitter&&) noexcept = default;
TextSplitter::~TextSplitter() = default;

void TextSplitter::add(std::u32string_view text) {
  stages_->has_markdown = true;
  for (const char32_t c : text) {
    const TextRange source = advance(stages_->position, c);
    if (stages_->phonemes) {
      stages_->phonemes->add(c, source);
      continue;
    }
    for (const Glyph& glyph : stages_->cleaner.add(c, source)) stages_->blocks.add(glyph);
  }
}

void TextSplitter::pause() {
  stages_->blocks.pause();
  stages_->brackets.pause();
  stages_->tokenizer.pause();
}

void TextSplitter::finish() {
  if (stages_->phonemes) return stages_->phonemes->cut(/*ends_sentence=*/true);
  if (std::exchange(stages_->has_markdown, false)) stages_->blocks.finish();
  stages_->tokenizer.add({' ', 0, {}});
  stages_->sentences.finish();
}

bool TextSplitter::has_next() const { return !stages_->sentences.ready().empty(); }

std::optional<Passage> TextSplitter::next() {
  if (!has_next()) return std::nullopt;
  Passage passage = std::move(stages_->sentences.ready().front());
  stages_->sentences.ready().pop_front();
  return passage;
}

void TextSplitter::add_literal(char32_t c, TextRange source) {
  for (Glyph glyph : stages_->cleaner.add(c, source)) {
    if (text::is_blank(glyph.c)) glyph.c = ' ';
    stages_->tokenizer.add(glyph);
  }
}

void TextSplitter::add_word(std::u32string_view written, TextRange source,
                            std::u32string_view spoken, std::u32string_view phonemes) {
  std::u32string ipa = tidied(phonemes);
  std::string said = ipa.empty() ? stages_->sentences.read_alone(text::tokens_of(tidied(spoken)))
                                 : "[[" + to_utf8(ipa) + "]]";
  stages_->tokenizer.add_given(glyphs_at(written, source), std::move(said), std::move(ipa));
}

bool TextSplitter::add_say_as(std::u32string_view written, TextRange source, SayAs kind,
                              std::string_view format) {
  std::optional<std::string> said =
      stages_->sentences.language().say_as(to_utf8(tidied(written)), kind, format);
  if (!said) {
    add_word(written, source, written);
    return false;
  }
  stages_->tokenizer.add_given(glyphs_at(written, source), std::move(*said), {});
  return true;
}

void TextSplitter::add_mark(std::string name, TextRange source) {
  stages_->tokenizer.add_cue(Mark{std::move(name), 0, source});
}

void TextSplitter::add_pause(double seconds) { stages_->tokenizer.add_cue(seconds); }

void TextSplitter::set_delivery(const Delivery& delivery) { stages_->tokenizer.add_cue(delivery); }

std::vector<Passage> passages_of_phonemes(std::u32string_view phonemes) {
  TextSplitter splitter({.is_phonemes = true});
  splitter.add(phonemes);
  splitter.finish();
  std::vector<Passage> passages;
  while (splitter.has_next()) passages.push_back(*splitter.next());
  return passages;
}

}  // namespace linnet
