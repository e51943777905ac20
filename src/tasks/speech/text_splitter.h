#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/passage.h"
#include "tasks/speech/text_options.h"

namespace linnet {

// The text front end: drops Markdown's marks, writes out numbers and abbreviations, and cuts the
// result into passages as soon as it can: after blocks and sentences, and between words when one
// grows long. Nothing depends on how the text was divided among calls.
//
// Text with no letter or digit makes no passage.
class TextSplitter {
 public:
  // In characters. Above the longest utterance, since a cut changes the stress of the words at it.
  static constexpr size_t kMaxPassage = 500;
  // Letters and digits in a row. espeak-ng drops the end of a much longer word.
  static constexpr size_t kMaxRun = 48;
  // When to call pause(): long enough for the next line of a wrapped paragraph to arrive, and short
  // enough to feel prompt.
  static constexpr int kPauseMilliseconds = 200;

  explicit TextSplitter(const TextOptions& options = {});
  TextSplitter(TextSplitter&&) noexcept;
  TextSplitter& operator=(TextSplitter&&) noexcept;
  ~TextSplitter();

  // Plain text or Markdown. Positions count all that has been given here.
  void add(std::u32string_view text);

  // No more text is coming for now: ends the passage if a line or a sentence has just ended.
  void pause();
  // Ends the sentence. More text may follow.
  void finish();

  bool has_next() const;
  std::optional<Passage> next();

  // The rest is for readers of markup, in place of add().

  // A character that is neither Markdown nor part of [[IPA]]. A line break is a space.
  void add_literal(char32_t c, TextRange source);
  // One word, however many it is said as. `spoken` is read as any text is; `phonemes` win over it.
  void add_word(std::u32string_view written, TextRange source, std::u32string_view spoken,
                std::u32string_view phonemes = {});
  // One word that is read in a given way. `format` orders a date's fields, as "dmy" or "ym" do.
  // False if the text is not of that kind; it is then read as any text is.
  bool add_say_as(std::u32string_view written, TextRange source, SayAs kind,
                  std::string_view format = {});
  void add_mark(std::string name, TextRange source);
  // Pauses in a row add up. One at the very end makes a passage with no text.
  void add_pause(double seconds);
  void set_delivery(const Delivery& delivery);  // for the words that follow

 private:
  struct Stages;
  std::unique_ptr<Stages> stages_;
};

// A passage for each sentence of some phonemes, as `speak --print-phonemes` writes them.
std::vector<Passage> passages_of_phonemes(std::u32string_view phonemes);

}  // namespace linnet
