#include "ops/common/regex.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/unicode.h"

namespace linnet::ops {

// Makes steps as it reads. Their jumps are relative, so a piece can be repeated by copying it.
class RegexParser {
 public:
  using Class = Regex::Class;
  using Kind = Regex::Step::Kind;
  using Steps = std::vector<Regex::Step>;

  RegexParser(std::u32string_view pattern, std::vector<Regex::Set>& sets)
      : rest_(pattern), sets_(sets) {}

  Steps parse() {
    if (rest_.size() > kMaxSteps) {
      fail(ErrorCode::kNotImplemented, "the pattern has more than {} characters, the limit",
           kMaxSteps);
    }
    Steps steps = alternatives(0);
    if (!rest_.empty()) malformed("a ')' has no '('");
    return steps;
  }

 private:
  static constexpr int kMaxDepth = 200;
  static constexpr int kMaxRepeats = 1000;
  static constexpr int kUnbounded = -1;
  static constexpr size_t kMaxSteps = 100'000;
  static constexpr std::u32string_view kDigits = U"09";

  struct Flags {
    bool any_case = false;
    bool many_lines = false;
    bool dot_takes_newline = false;
  };

  struct Repeats {
    int min;
    int max;
  };

  [[noreturn]] static void malformed(std::string_view cause) {
    fail(ErrorCode::kModel, "the pattern is not in RE2's syntax: {}", cause);
  }

  static void append(Steps& steps, const Steps& more) {
    if (steps.size() + more.size() > kMaxSteps) {
      fail(ErrorCode::kNotImplemented, "the pattern has more than {} steps, the limit", kMaxSteps);
    }
    steps.insert(steps.end(), more.begin(), more.end());
  }

  static int32_t length_of(const Steps& steps) { return static_cast<int32_t>(steps.size()); }

  bool take(std::u32string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  char32_t next() {
    if (rest_.empty()) malformed("it ends too soon");
    const char32_t c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string take_through(std::u32string_view closer) {
    const size_t length = rest_.find(closer);
    if (length == std::u32string_view::npos) malformed("a name does not end");
    std::string name = to_utf8(rest_.substr(0, length));
    rest_.remove_prefix(length + closer.size());
    return name;
  }

  // Up to `most` digits. Nothing if there is none.
  std::optional<int> number(int radix, int most) {
    std::optional<int> value;
    for (; most > 0 && !rest_.empty(); --most) {
      const size_t digit = std::u32string_view(U"0123456789abcdef").find(to_lower_case(rest_[0]));
      if (digit >= static_cast<size_t>(radix)) break;
      value = value.value_or(0) * radix + static_cast<int>(digit);
      next();
    }
    return value;
  }

  Steps alternatives(int depth) {
    if (depth > kMaxDepth) {
      fail(ErrorCode::kNotImplemented, "the pattern's groups nest deeper than {}, the limit",
           kMaxDepth);
    }
    Steps steps;
    std::vector<int32_t> exits;
    Steps branch = sequence(depth);
    for (; take(U"|"); branch = sequence(depth)) {
      steps.push_back({Kind::kFork, length_of(branch) + 2});
      append(steps, branch);
      exits.push_back(length_of(steps));
      steps.push_back({Kind::kJump});
    }
    append(steps, branch);
    for (const int32_t exit : exits) steps[exit].operand = length_of(steps) - exit;
    return steps;
  }

  Steps sequence(int depth) {
    Steps steps;
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      if (repeats()) malformed("a repetition follows nothing, or another repetition");
      Steps piece = take(U"\\Q") ? quoted(steps) : atom(depth);
      if (const std::optional<Repeats> counts = repeats()) {
        take(U"?");  // whether all of a text matches does not hang on greed
        piece = repeated(piece, *counts);
      }
      append(steps, piece);
    }
    return steps;
  }

  // Appends all but the last character, which a repetition may follow.
  Steps quoted(Steps& steps) {
    Steps last;
    while (!rest_.empty() && !take(U"\\E")) {
      append(steps, last);
      last = one_of({{std::u32string(2, next())}});
    }
    return last;
  }

  std::optional<Repeats> repeats() {
    constexpr int kMostDigits = 9;
    if (take(U"*")) return Repeats{0, kUnbounded};
    if (take(U"+")) return Repeats{1, kUnbounded};
    if (take(U"?")) return Repeats{0, 1};
    const std::u32string_view start = rest_;
    if (const std::optional<int> min = take(U"{") ? number(10, kMostDigits) : std::nullopt) {
      const int max = take(U",") ? number(10, kMostDigits).value_or(kUnbounded) : *min;
      if (take(U"}")) {
        if (std::max(*min, max) > kMaxRepeats || (max != kUnbounded && max < *min)) {
          malformed("a repetition's counts must be in order, and at most 1000");
        }
        return Repeats{*min, max};
      }
    }
    rest_ = start;  // any other brace stands for itself
    return std::nullopt;
  }

  static Steps repeated(const Steps& piece, Repeats counts) {
    const int32_t length = length_of(piece);
    Steps steps;
    for (int i = 0; i < counts.min; ++i) append(steps, piece);
    if (counts.max == kUnbounded) {
      if (counts.min == 0) {
        steps.push_back({Kind::kFork, length + 2});
        append(steps, piece);
      }
      steps.push_back({Kind::kFork, -length});
    }
    for (int left = counts.max - counts.min; left > 0; --left) {
      steps.push_back({Kind::kFork, left * (length + 1)});
      append(steps, piece);
    }
    return steps;
  }

  Steps one_of(std::vector<Class> classes, bool negated = false) {
    sets_.push_back({std::move(classes), negated, flags_.any_case});
    return {{Kind::kCharacter, static_cast<int32_t>(sets_.size() - 1)}};
  }

  Steps atom(int depth) {
    if (take(U"(")) return group(depth);
    if (take(U"[")) return bracketed();
    if (take(U".")) return one_of({{flags_.dot_takes_newline ? U"" : U"\n\n"}}, true);
    if (take(U"^")) return {{flags_.many_lines ? Kind::kLineStart : Kind::kTextStart}};
    if (take(U"$")) return {{flags_.many_lines ? Kind::kLineEnd : Kind::kTextEnd}};
    if (take(U"\\A")) return {{Kind::kTextStart}};
    if (take(U"\\z")) return {{Kind::kTextEnd}};
    if (take(U"\\b")) return {{Kind::kWordEdge}};
    if (take(U"\\B")) return {{Kind::kNoWordEdge}};
    if (std::optional<Class> named = escaped_class()) return one_of({std::move(*named)});
    return one_of({{std::u32string(2, character())}});
  }

  Steps group(int depth) {
    const Flags outer = flags_;
    if (rest_.starts_with(U"?<=") || rest_.starts_with(U"?<!")) malformed("it looks behind");
    if (take(U"?P<") || take(U"?<")) {
      take_through(U">");
    } else if (take(U"?") && read_flags() == ')') {
      return {};  // they hold to the end of the group round this one
    }
    Steps steps = alternatives(depth + 1);
    if (!take(U")")) malformed("a '(' has no ')'");
    flags_ = outer;
    return steps;
  }

  // Returns the ':' or ')' that ends them.
  char32_t read_flags() {
    bool on = true;
    for (char32_t c = next();; c = next()) {
      if (c == ':' || c == ')') return c;
      if (c == '-') {
        on = false;
      } else if (c == 'i') {
        flags_.any_case = on;
      } else if (c == 'm') {
        flags_.many_lines = on;
      } else if (c == 's') {
        flags_.dot_takes_newline = on;
      } else if (c != 'U') {
        malformed("'(?' must begin a name or flags");
      }
    }
  }

  Steps bracketed() {
    const bool negated = take(U"^");
    std::vector<Class> classes(1);
    do {
      if (rest_.starts_with(U"[:") && rest_.find(U":]", 2) != std::u32string_view::npos) {
        classes.push_back(posix_class());
      } else if (std::optional<Class> named = escaped_class()) {
        classes.push_back(std::move(*named));
      } else {
        const char32_t first = character();
        const char32_t last = !rest_.starts_with(U"-]") && take(U"-") ? character() : first;
        if (last < first) malformed("a range of characters runs backward");
        classes[0].ranges += {first, last};
      }
    } while (!take(U"]"));
    return one_of(std::move(classes), negated);
  }

  Class posix_class() {
    using namespace std::string_view_literals;
    static constexpr auto kClasses =
        std::to_array<std::pair<std::string_view, std::u32string_view>>({
            {"alnum", U"09AZaz"},
            {"alpha", U"AZaz"},
            {"ascii", U"\0\x7f"sv},
            {"blank", U"\t\t  "},
            {"cntrl", U"\0\x1f\x7f\x7f"sv},
            {"digit", kDigits},
            {"graph", U"!~"},
            {"lower", U"az"},
            {"print", U" ~"},
            {"punct", U"!/:@[`{~"},
            {"space", U"\t\r  "},
            {"upper", U"AZ"},
            {"word", Regex::kWordRanges},
            {"xdigit", U"09AFaf"},
        });
    take(U"[:");
    const bool negated = take(U"^");
    const std::string name = take_through(U":]");
    for (const auto& [known, ranges] : kClasses) {
      if (known == name) return {std::u32string(ranges), {}, negated};
    }
    malformed(fmt::format("there is no class [:{}:]", name));
  }

  std::optional<Class> escaped_class() {
    if (rest_.size() < 2 || rest_[0] != '\\' ||
        std::u32string_view(U"dDsSwWpP").find(rest_[1]) == std::u32string_view::npos) {
      return std::nullopt;
    }
    next();
    const bool negated = is_upper_case(rest_[0]);
    const char32_t letter = to_lower_case(next());
    if (letter == 'd') return Class{std::u32string(kDigits), {}, negated};
    if (letter == 's') return Class{U"\t\n\f\r  ", {}, negated};
    if (letter == 'w') return Class{std::u32string(Regex::kWordRanges), {}, negated};
    return unicode_class(negated);
  }

  Class unicode_class(bool negated) {
    constexpr std::string_view kCategories =
        " C Cc Cf Co Cs L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps"
        " S Sc Sk Sm So Z Zl Zp Zs ";
    const bool braced = take(U"{");
    if (braced && take(U"^")) negated = !negated;
    std::string name = braced ? take_through(U"}") : to_utf8(std::u32string(1, next()));
    if (name == "Any") return {{}, {}, !negated};
    if (name.size() > 2 || kCategories.find(" " + name + " ") == std::string_view::npos) {
      fail(ErrorCode::kNotImplemented,
           "the pattern's class \\p{{{}}} is not supported: only general categories are", name);
    }
    return {{}, std::move(name), negated};
  }

  char32_t character() {
    if (!take(U"\\")) return next();
    // A lone digit from 1 to 7 would refer back to a group.
    const std::u32string_view start = rest_;
    if (const std::optional<int> octal = number(8, 3)) {
      if (start[0] != '0' && start.size() - rest_.size() == 1) malformed("it refers back");
      return *octal;
    }
    if (take(U"x")) return hexadecimal();
    const char32_t c = next();
    const size_t control = std::u32string_view(U"afnrtv").find(c);
    if (control != std::u32string_view::npos) return U"\a\f\n\r\t\v"[control];
    if (c >= 0x80 || is_letter_or_digit(c)) {
      fail(ErrorCode::kNotImplemented, "the pattern's escape \\{} is not supported",
           to_utf8(std::u32string(1, c)));
    }
    return c;
  }

  char32_t hexadecimal() {
    const bool braced = take(U"{");
    const size_t before = rest_.size();
    const std::optional<int> code = number(16, braced ? 7 : 2);
    if (!code || !(braced ? take(U"}") : before - rest_.size() == 2)) {
      malformed("'\\x' needs two hexadecimal digits, or some in braces");
    }
    return *code;
  }

  std::u32string_view rest_;
  std::vector<Regex::Set>& sets_;
  Flags flags_;
};

namespace {

bool in_ranges(std::u32string_view ranges, char32_t c) {
  for (size_t i = 0; i < ranges.size(); i += 2) {
    if (c >= ranges[i] && c <= ranges[i + 1]) return true;
  }
  return false;
}

}  // namespace

bool Regex::Class::has(char32_t c, bool any_case) const {
  const auto is_member = [this](char32_t form) {
    if (category.empty()) return in_ranges(ranges, form);
    // Unassigned characters are in no category.
    return general_category(form).starts_with(category) && general_category(form) != "Cn";
  };
  const bool found =
      is_member(c) || (any_case && (is_member(to_lower_case(c)) || is_member(to_upper_case(c))));
  return found != negated;
}

bool Regex::Set::has(char32_t c) const {
  return std::ranges::any_of(classes, [&](const Class& one) { return one.has(c, any_case); }) !=
         negated;
}

Regex::Regex(std::string_view pattern) {
  if (!is_utf8(pattern)) fail(ErrorCode::kModel, "the pattern is not UTF-8");
  steps_ = RegexParser(from_utf8(pattern), sets_).parse();
}

bool Regex::holds(Step::Kind condition, std::u32string_view text, size_t position) {
  const bool at_start = position == 0;
  const bool at_end = position == text.size();
  switch (condition) {
    case Step::Kind::kTextStart:
      return at_start;
    case Step::Kind::kTextEnd:
      return at_end;
    case Step::Kind::kLineStart:
      return at_start || text[position - 1] == '\n';
    case Step::Kind::kLineEnd:
      return at_end || text[position] == '\n';
    default:
      const bool word_before = !at_start && in_ranges(kWordRanges, text[position - 1]);
      const bool word_after = !at_end && in_ranges(kWordRanges, text[position]);
      return (word_before != word_after) == (condition == Step::Kind::kWordEdge);
  }
}

bool Regex::matches(std::string_view text) const {
  if (!is_utf8(text)) return false;
  const std::u32string characters = from_utf8(text);
  const auto end = static_cast<int32_t>(steps_.size());
  std::vector<size_t> last_seen(steps_.size() + 1, std::u32string::npos);  // at which position
  std::vector<int32_t> now = {0};
  std::vector<int32_t> next;
  for (size_t position = 0; !now.empty(); ++position) {
    while (!now.empty()) {
      const int32_t index = now.back();
      now.pop_back();
      if (std::exchange(last_seen[index], position) == position || index == end) continue;
      const auto [kind, operand] = steps_[index];
      if (kind == Step::Kind::kCharacter) {
        if (position < characters.size() && sets_[operand].has(characters[position])) {
          next.push_back(index + 1);
        }
      } else if (kind == Step::Kind::kFork || kind == Step::Kind::kJump) {
        now.push_back(index + operand);
        if (kind == Step::Kind::kFork) now.push_back(index + 1);
      } else if (holds(kind, characters, position)) {
        now.push_back(index + 1);
      }
    }
    std::swap(now, next);
  }
  return last_seen[end] == characters.size();
}

}  // namespace linnet::ops
