#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/unicode.h"
#include "text/jinja/strings.h"

namespace linnet::jinja {
namespace {

using Kind = Token::Kind;

constexpr size_t kNowhere = std::string_view::npos;
constexpr ErrorCode kSyntax = ErrorCode::kModel;

bool is_name_start(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes a '-' or a '+' if one is next, and otherwise gives a space.
char take_sign(std::string_view& text) {
  if (skip(text, "-")) return '-';
  return skip(text, "+") ? '+' : ' ';
}

// Takes `closing` with its sign, and the white space that goes with it, if that is next.
bool skip_closing(std::string_view& text, std::string_view closing, bool trims_line) {
  std::string_view rest = text;
  const char sign = take_sign(rest);
  if (!skip(rest, closing) || (sign == '+' && !trims_line)) return false;
  if (sign == '-') rest = strip_left(rest);
  if (sign == ' ' && trims_line) skip(rest, "\n");
  text = rest;
  return true;
}

// Takes the rest of a block tag, if it holds `word` alone.
bool skip_bare_tag(std::string_view& text, std::string_view word, bool trims_line) {
  std::string_view rest = strip_left(text);
  if (!skip(rest, word)) return false;
  rest = strip_left(rest);
  if (!skip_closing(rest, "%}", trims_line)) return false;
  text = rest;
  return true;
}

// Takes the digits of an escape such as \x41, and gives their character.
std::string take_code(std::string_view& text, int base, size_t fewest, size_t most) {
  uint32_t code = 0;
  const char* first = text.data();
  const size_t count =
      std::from_chars(first, first + std::min(most, text.size()), code, base).ptr - first;
  if (count < fewest || !is_code_point(code)) fail(kSyntax, "a string has a faulty escape");
  text.remove_prefix(count);
  return to_utf8(std::u32string(1, code));
}

// Takes what follows a backslash, and gives its meaning in Python.
std::string take_escape(std::string_view& text) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  const char c = text.front();
  if (c >= '0' && c <= '7') return take_code(text, 8, 1, 3);
  text.remove_prefix(1);
  if (c == '\n') return "";
  if (c == 'x') return take_code(text, 16, 2, 2);
  if (c == 'u') return take_code(text, 16, 4, 4);
  if (c == 'U') return take_code(text, 16, 8, 8);
  if (c == 'N' || static_cast<uint8_t>(c) > 0x7F) unsupported("this escape in a string");
  const size_t at = kLetters.find(c);
  return at == kNowhere ? std::string{'\\', c} : std::string{kMeanings[at]};
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source), counted_(source) {}

  std::vector<Token> run() {
    try {
      while (!rest_.empty()) read_text_and_tag();
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", line_));
    }
    emit(Kind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  // What is read next belongs to the line that `rest_` is on now.
  void update_line() {
    const std::string_view passed = counted_.substr(0, counted_.size() - rest_.size());
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    counted_ = rest_;
  }

  void emit(Kind kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), line_});
  }

  void emit_next(Kind kind, size_t size) {
    emit(kind, rest_.substr(0, size));
    rest_.remove_prefix(size);
  }

  char peek(size_t offset) const { return offset < rest_.size() ? rest_[offset] : '\0'; }

  size_t find_tag(size_t from) const {
    size_t at = rest_.find('{', from);
    while (at != kNowhere && peek(at + 1) != '{' && peek(at + 1) != '%' && peek(at + 1) != '#') {
      at = rest_.find('{', at + 1);
    }
    return at;
  }

  // Takes the text up to the tag at `end`, less what that strips, and the tag's opening.
  void read_text(size_t end) {
    const size_t offset = source_.size() - rest_.size();
    const bool starts_line = offset == 0 || source_[offset - 1] == '\n';
    const bool is_output = peek(end + 1) == '{';
    std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 2);
    const char sign = take_sign(rest_);

    if (sign == '-') text = strip_right(text);
    if (sign == ' ' && !is_output) {
      const size_t last_line = text.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) && strip_left(text.substr(last_line)).empty()) {
        text = text.substr(0, last_line);
      }
    }
    if (!text.empty()) emit(Kind::kText, text);
    update_line();
  }

  void read_text_and_tag() {
    update_line();
    const size_t start = find_tag(0);
    if (start == kNowhere) return emit_next(Kind::kText, rest_.size());
    const char type = peek(start + 1);
    read_text(start);
    if (type == '#') return skip_comment();
    if (type == '{') return read_tag("{{", "}}");
    if (skip_bare_tag(rest_, "raw", /*trims_line=*/false)) return read_raw();
    read_tag("{%", "%}");
  }

  void skip_comment() {
    const size_t end = rest_.find("#}");
    if (end == kNowhere) fail(kSyntax, "a comment is not closed");
    const bool has_sign = end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+');
    rest_.remove_prefix(has_sign ? end - 1 : end);
    skip_closing(rest_, "#}", /*trims_line=*/true);
  }

  void read_raw() {
    for (size_t at = rest_.find("{%"); at != kNowhere; at = rest_.find("{%", at + 1)) {
      std::string_view after = rest_.substr(at + 2);
      take_sign(after);
      if (!skip_bare_tag(after, "endraw", /*trims_line=*/true)) continue;
      read_text(at);
      rest_ = after;
      return;
    }
    fail(kSyntax, "'endraw' is missing");
  }

  void read_tag(std::string_view opening, std::string_view closing) {
    emit(Kind::kSymbol, opening);
    int open_braces = 0;  // "}}" may close two dicts
    while (true) {
      rest_ = strip_left(rest_);
      if (rest_.empty()) fail(kSyntax, "'{}' is not closed", opening);
      update_line();
      if (open_braces == 0 && skip_closing(rest_, closing, /*trims_line=*/closing == "%}")) break;
      if (rest_.front() == '{') ++open_braces;
      if (rest_.front() == '}' && --open_braces < 0) fail(kSyntax, "'}}' closes nothing");
      read_token();
    }
    emit(Kind::kSymbol, closing);
  }

  void read_token() {
    const char first = rest_.front();
    if (is_digit(first)) return read_number();
    if (is_name_start(first)) return read_name();
    if (first == '\'' || first == '"') return read_string();
    for (const std::string_view pair : {"//", "**", "==", "!=", "<=", ">="}) {
      if (rest_.starts_with(pair)) return emit_next(Kind::kSymbol, 2);
    }
    if (std::string_view("+-*/%~[](){}<>=.:|,").find(first) == kNowhere) {
      fail(kSyntax, "{} is not expected", quote(take_character(rest_)));
    }
    emit_next(Kind::kSymbol, 1);
  }

  size_t end_of_digits(size_t at) const {
    while (is_digit(peek(at)) || (peek(at) == '_' && is_digit(peek(at + 1)))) ++at;
    return at;
  }

  void read_number() {
    const size_t whole = end_of_digits(0);
    size_t end = whole;
    const bool is_index = source_[source_.size() - rest_.size() - 1] == '.';  // as in rows.0.1
    if (!is_index && peek(end) == '.' && is_digit(peek(end + 1))) end = end_of_digits(end + 1);
    if (!is_index && (peek(end) == 'e' || peek(end) == 'E')) {
      const size_t digits = end + (peek(end + 1) == '+' || peek(end + 1) == '-' ? 2 : 1);
      if (is_digit(peek(digits))) end = end_of_digits(digits);
    }
    emit_next(end == whole ? Kind::kInteger : Kind::kFloat, end);
  }

  void read_name() {
    size_t end = 1;
    while (is_name_start(peek(end)) || is_digit(peek(end))) ++end;
    if (end > kMaxNameBytes) fail(kSyntax, "a name is longer than {} letters", kMaxNameBytes);
    emit_next(Kind::kName, end);
  }

  void read_string() {
    const std::string_view mark = take_character(rest_);
    std::string text;
    while (!skip(rest_, mark)) {
      if (rest_.size() < 2) fail(kSyntax, "a string is not closed");
      text += skip(rest_, "\\") ? take_escape(rest_) : std::string(take_character(rest_));
    }
    emit(Kind::kString, text);
  }

  std::string_view source_;
  std::string_view rest_;
  std::string_view counted_;  // the rest of the source when `line_` was last right
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  if (source.size() > kMaxTemplateBytes) {
    fail(kSyntax, "the template is over {} MiB", kMaxTemplateBytes >> 20);
  }
  if (!is_utf8(source)) fail(kSyntax, "the template is not in UTF-8");
  // Jinja makes all line breaks alike, and drops the last.
  std::string text = replace(replace(source, "\r\n", "\n", -1), "\r", "\n", -1);
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).run();
}

}  // namespace linnet::jinja
