#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/passage.h"

namespace linnet {

// Tidies text and cuts it into passages as soon as it can: at blank lines, after plain sentence
// ends, and between words when one grows long. Doubtful ends, as in "3. Mai", stay inside a passage
// for the phonemizer to judge. The cuts do not depend on how the text was divided among calls.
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

  // `cuts_clauses` also cuts after a comma, colon or semicolon, for those who cannot wait.
  explicit TextSplitter(bool cuts_clauses = false) : cuts_clauses_(cuts_clauses) {}

  void add(std::u32string_view text);

  // No more text is coming for now: ends the passage if a line or a sentence has just ended.
  void pause();
  void finish();

  bool has_next() const { return !ready_.empty(); }
  std::optional<Passage> next();

 private:
  enum class Escape : uint8_t { kOutside, kStarted, kInside };

  bool is_terminal_code(char32_t c);
  void add_visible(char32_t c);
  void start_word(char32_t first);
  void cut(bool ends_sentence);

  bool cuts_clauses_;
  std::deque<Passage> ready_;
  std::u32string text_;
  size_t passage_length_ = 0;  // these three leave out combining marks
  size_t word_length_ = 0;     // 0 between words
  size_t run_length_ = 0;
  int line_breaks_ = 0;  // since the last word
  Escape escape_ = Escape::kOutside;
  bool after_carriage_return_ = false;
  bool inside_sentence_ = false;  // the last passage did not end one
};

// A passage for each sentence of some phonemes, as `speak --print-phonemes` writes them.
std::vector<Passage> passages_of_phonemes(std::u32string_view phonemes);

}  // namespace linnet
