#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tasks/speech/text/language.h"
#include "tasks/speech/text/token.h"
#include "tasks/speech/text_options.h"

namespace linnet::text {

// Joins tokens that have been read into passages of a bounded length.
class PassageBuilder {
 public:
  void add(const Token& token, bool ends_sentence);
  void apply(const Cue& cue);
  void cut(bool ends_sentence);

  bool has_text() const { return !passage_.text.empty(); }
  std::deque<Passage>& ready() { return ready_; }

 private:
  void append(std::string_view text);

  std::deque<Passage> ready_;
  Passage passage_;
  bool inside_sentence_ = false;  // the last passage did not end one
};

// Gathers tokens until a sentence ends, and then has the lexicon and the language read them.
class Sentences {
 public:
  explicit Sentences(const TextOptions& options);

  // The first character of the next word, which is often enough to end the sentence before it.
  void foresee(char32_t initial);
  void add(Token token);
  void add_cue(Cue cue) { cues_.push_back(std::move(cue)); }

  void end_cell() { after_cell_ = true; }
  void end_sentence();
  void end_block();
  void pause(bool after_line);
  void finish();

  // What would be said for a text by itself.
  std::string read_alone(std::vector<Token> tokens) const;
  const Language& language() const { return *language_; }
  std::deque<Passage>& ready() { return builder_.ready(); }

 private:
  bool attach(const Token& token);
  bool stops_plainly() const;
  bool stops_before(const Token& next) const;
  bool continues_list(const Token& next);
  bool line_stands_alone(const Token& next);
  bool can_read_before(const Token& next) const;
  void read(std::vector<Token>& tokens) const;
  void flush(bool ends_sentence);

  TextOptions options_;
  std::unique_ptr<const Language> language_;
  PassageBuilder builder_;
  std::vector<Token> tokens_;
  size_t length_ = 0;  // of tokens_, in characters
  std::vector<Cue> cues_;
  size_t wrap_width_ = 0;  // the block's longest line that ran on into the next
  bool after_cell_ = false;
  bool in_sentence_ = false;
};

}  // namespace linnet::text
