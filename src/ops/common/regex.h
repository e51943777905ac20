// Regular expressions in RE2's syntax. All alternatives advance through the text together, so a
// match takes at most the text's length times the pattern's, and no recursion.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace linnet::ops {

class Regex {
 public:
  explicit Regex(std::string_view pattern);  // throws if it is malformed, or not supported

  // Whether all of the text matches. Text that is not UTF-8 matches nothing.
  bool matches(std::string_view text) const;

 private:
  friend class RegexParser;

  // Ranges of characters, or a Unicode general category, or all but those.
  struct Class {
    std::u32string ranges;  // first, last, first, last, ...
    std::string category;   // "L" stands for "Lu", "Ll" and the rest
    bool negated = false;

    bool has(char32_t c, bool any_case) const;
  };

  struct Set {
    std::vector<Class> classes;
    bool negated = false;
    bool any_case = false;

    bool has(char32_t c) const;
  };

  struct Step {
    enum class Kind : uint8_t {
      kCharacter,  // takes one of set number `operand`
      kFork,       // goes on both to the next step and to the one `operand` away
      kJump,
      kTextStart,
      kTextEnd,
      kLineStart,
      kLineEnd,
      kWordEdge,
      kNoWordEdge,
    };

    Kind kind;
    int32_t operand = 0;
  };

  static constexpr std::u32string_view kWordRanges = U"09AZ__az";

  static bool holds(Step::Kind condition, std::u32string_view text, size_t position);

  std::vector<Step> steps_;  // a match runs off their end
  std::vector<Set> sets_;
};

}  // namespace linnet::ops
