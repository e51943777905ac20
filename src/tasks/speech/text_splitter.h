#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

namespace linnet {

// A stretch of text that can be turned into phonemes by itself: composed, with single spaces.
struct Passage {
  std::u32string text;
  bool ends_sentence = true;  // false if it was cut for its length
};

// Tidies text and cuts it into passages as soon as it can: at blank lines, after plain sentence
// ends, and between words when one grows long. Doubtful ends, as in "3. Mai", stay inside a passage
// for the phonemizer to judge. The cuts do not depend on how the text was divided among calls.
//
// Text with no letter or digit makes no passage.
class TextSplitter {
 public:
  // Keeps a clause inside espeak-ng's buffers, and bounds the memory for any input.
  static constexpr size_t kMaxPassage = 220;
  static constexpr size_t kMaxWord = 48;

  void add(std::u32string_view text);

  // No more text is coming for now: ends the passage if a line or a sentence has just ended.
  void pause();
  void finish();

  bool has_next() const { return !ready_.empty(); }
  std::optional<Passage> next();

 private:
  void add_visible(char32_t c);
  void start_word(char32_t first);
  void cut(bool ends_sentence);

  std::deque<Passage> ready_;
  std::u32string text_;
  size_t passage_length_ = 0;  // these two leave out combining marks
  size_t word_length_ = 0;     // 0 between words
  int line_breaks_ = 0;        // since the last word
  bool after_carriage_return_ = false;
  bool inside_sentence_ = false;  // the last passage did not end one
};

}  // namespace linnet
