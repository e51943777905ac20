#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json_field.h"
#include "text/tokenizers/utf8.h"

namespace linnet::tokenizers {

// A string or a regular expression to look for in valid UTF-8. Thread-safe, and cheap to copy.
class Pattern {
 public:
  struct Range {
    size_t start = kNowhere;
    size_t end = kNowhere;
  };

  static Pattern literal(std::string text);     // an empty one matches nothing
  static Pattern regex(std::string_view text);  // in Oniguruma's dialect, as tokenizer.json has it
  static Pattern read(const JsonField& field);  // {"String": ...} or {"Regex": ...}

  Range find(std::string_view text, size_t from = 0) const;

  // Cuts all of `text` into matches and the gaps between them, as visit(range, is_match). Only a
  // match can be empty.
  template <typename Visit>
  void partition(std::string_view text, const Visit& visit) const {
    size_t done = 0;
    for (size_t from = 0; from <= text.size() && !text.empty();) {
      const Range match = find(text, from);
      if (match.start == kNowhere) break;
      const bool is_empty = match.start == match.end;
      const bool touches_last = match.start == done && from > 0;
      from = match.end;
      if (is_empty) from += from < text.size() ? character_size(text[from]) : 1;
      if (is_empty && touches_last) continue;
      if (match.start > done) visit(Range{done, match.start}, false);
      visit(match, true);
      done = match.end;
    }
    if (done < text.size()) visit(Range{done, text.size()}, false);
  }

  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  class Program;

  std::string literal_;
  std::shared_ptr<const Program> program_;
};

}  // namespace linnet::tokenizers
