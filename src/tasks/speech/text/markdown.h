// Markdown as it streams by. Marks are judged by their neighbours and not by finding their
// partners, so only the start of a line and what stands in square brackets are held back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tasks/speech/text/glyph.h"
#include "tasks/speech/text/tokenizer.h"

namespace linnet::text {

// Drops the marks of emphasis and code, and the backslashes of escapes.
class Emphasis {
 public:
  explicit Emphasis(Tokenizer& out) : out_(out) {}

  void add(const Glyph& glyph);
  void add_phonemes(std::span<const Glyph> ipa);

 private:
  void end_run(char32_t next);
  bool is_text(char32_t next) const;
  void emit(const Glyph& glyph);

  Tokenizer& out_;
  std::vector<Glyph> run_;  // of one kind of mark
  char32_t previous_ = ' ';
  bool in_code_ = false;
};

// Keeps the words of links and images, drops their targets and footnote marks, and finds [[IPA]].
class Brackets {
 public:
  static constexpr size_t kMaxHeld = 1000;

  explicit Brackets(Emphasis& out) : out_(out) {}

  void add(const Glyph& glyph);
  void pause();
  // In code, as in "handlers[0](event)", brackets are text.
  void set_fenced(bool in_fence) { in_fence_ = in_fence; }

 private:
  enum class State : uint8_t { kText, kClosed, kTarget, kTitle, kReference, kDefinition };

  void add_text(const Glyph& glyph);
  void add_after_close(const Glyph& glyph);
  void add_to_target(const Glyph& glyph);
  void add_to_definition(const Glyph& glyph);
  bool take_phonemes();
  bool is_note() const;
  char32_t before_label() const;
  void keep_label();
  void release();

  Emphasis& out_;
  State state_ = State::kText;
  std::vector<Glyph> held_;
  std::vector<size_t> opens_;  // these three are places in held_
  size_t open_ = 0;            // of the label that closed last
  size_t close_ = 0;
  int depth_ = 0;                  // of parentheses in a target
  char32_t previous_ = kBlockEnd;  // before held_
  char32_t last_ = kBlockEnd;      // that came in
  bool in_fence_ = false;
  bool in_span_ = false;  // of code
};

// Drops what marks a heading, list item, quote, rule, fence or table, and ends blocks.
class Blocks {
 public:
  static constexpr size_t kMaxPrefix = 400;

  explicit Blocks(Brackets& out) : out_(out) {}

  void add(const Glyph& glyph);
  void pause();
  void finish();

 private:
  enum class Line : uint8_t { kUnknown, kText, kHeading, kRow, kFence, kCode, kSkipped };

  void start_line(bool is_whole);
  size_t read_markers(std::u32string_view prefix, size_t at);
  int item_number(std::u32string_view rest) const;
  void add_to_line(const Glyph& glyph);
  void add_to_fence(const Glyph& glyph);
  void add_to_row(const Glyph& glyph);
  void end_cell();
  void release();
  void end_line();
  void emit(char32_t structure) { out_.add({structure, 0, {}}); }

  Brackets& out_;
  Line line_ = Line::kUnknown;
  std::vector<Glyph>
      held_;             // what may be marks, at the start of a line, a heading's end or in a cell
  char32_t last_ = '.';  // the last visible character of the block
  char32_t fence_ = 0;   // the mark that opened the code block
  int last_number_ = 0;  // of an item
  size_t stars_ = 0;     // in the line
  std::optional<Glyph> verdict_;  // the cell's tick or cross
  bool cell_has_text_ = false;
  bool starts_bold_ = false;
  bool after_item_ = false;
  bool in_table_ = false;
  bool in_quote_ = false;
};

}  // namespace linnet::text
