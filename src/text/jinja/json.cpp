#include "text/jinja/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/unicode.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace linnet::jinja {
namespace {

// Builds values from the parser's events, with no document in between.
class Reader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit Reader(std::string_view text) : text_(text) {}

  const Value& root() const { return open_.front().front(); }

  bool null() override { return put(Value()); }
  bool boolean(bool truth) override { return put(Value::boolean(truth)); }
  bool number_integer(int64_t number) override { return put(Value::integer(number)); }
  bool string(std::string& text) override { return put(Value::string(text)); }
  bool key(std::string& text) override { return string(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }  // not in JSON's text form
  bool start_array(size_t /*size*/) override { return open(); }
  bool start_object(size_t /*size*/) override { return open(); }
  bool end_array() override { return put(Value::list(close())); }

  bool number_unsigned(uint64_t number) override {
    if (number > INT64_MAX) unsupported("a number beyond 64 bits");
    return number_integer(static_cast<int64_t>(number));
  }

  bool number_float(double number, const std::string& written) override {
    if (written.find_first_not_of("-0123456789") == std::string::npos) {
      unsupported("a number beyond 64 bits");
    }
    return put(Value::real(number));
  }

  bool end_object() override {
    const Values keys_and_values = close();
    Dict dict;
    for (size_t i = 0; i < keys_and_values.size(); i += 2) {
      dict.set(keys_and_values[i], keys_and_values[i + 1]);
    }
    return put(Value::dict(std::move(dict)));
  }

  bool parse_error(size_t bytes_read, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    if (bytes_read > text_.size()) fail(kFault, "the JSON is empty or cut off");
    fail(kFault, "line {} is not valid JSON in UTF-8",
         std::ranges::count(text_.substr(0, bytes_read - 1), '\n') + 1);
  }

 private:
  bool put(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }

  bool open() {
    if (std::ssize(open_) > kMaxNesting) {
      fail(kFault, "the JSON is nested more than {} deep", kMaxNesting);
    }
    open_.emplace_back();
    return true;
  }

  Values close() {
    Values content = std::move(open_.back());
    open_.pop_back();
    return content;
  }

  std::string_view text_;
  std::vector<Values> open_ = std::vector<Values>(1);  // the root's place, then each open bracket
};

std::string escape_character(uint32_t c) {
  constexpr std::u32string_view kShort = U"\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  if (const size_t at = kShort.find(c); at != std::u32string_view::npos)
    return {'\\', kLetters[at]};
  if (c <= 0xFFFF) return fmt::format("\\u{:04x}", c);
  const uint32_t bits = c - 0x10000;
  return escape_character(0xD800 + (bits >> 10)) + escape_character(0xDC00 + (bits & 0x3FF));
}

class Writer {
 public:
  explicit Writer(const JsonStyle& style) : style_(style) {}

  std::string take_text() { return std::move(text_); }

  void write(const Value& value) {
    spend_step();
    if (value.is(Type::kString)) return write_string(value.as_text());
    if (value.is_list_or_tuple()) return write_between("[", value.items(), &Writer::write, "]");
    if (!value.is(Type::kDict)) return append(text_, scalar(value));

    Values pairs = value.as_dict().pairs();
    if (style_.sorts_keys) std::ranges::sort(pairs, less);
    write_between("{", pairs, &Writer::write_pair, "}");
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is(Type::kNone)) return "null";
    if (value.is(Type::kBoolean)) return value.is_true() ? "true" : "false";
    if (!value.is_number()) value.reject("a value that JSON can hold");
    return repr(value);
  }

  void write_string(std::string_view text) {
    std::u32string escaped = U"\"";
    for (const char32_t c : decode(text)) {
      const bool is_plain = c >= ' ' && c != '"' && c != '\\' && (c <= '~' || !style_.is_ascii);
      escaped += is_plain ? std::u32string{c} : decode(escape_character(c));
    }
    append(text_, to_utf8(escaped + U'"'));
  }

  void write_pair(const Value& pair) {
    const Value& key = pair.items()[0];
    write_string(key.is(Type::kString) ? key.as_text() : scalar(key));
    append(text_, style_.colon);
    write(pair.items()[1]);
  }

  void write_between(std::string_view opening, const Values& items,
                     void (Writer::*write_item)(const Value&), std::string_view closing) {
    append(text_, opening);
    ++level_;
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) append(text_, style_.comma);
      break_line();
      (this->*write_item)(items[i]);
    }
    --level_;
    if (!items.empty()) break_line();
    append(text_, closing);
  }

  void break_line() {
    if (!style_.indent) return;
    append(text_, "\n");
    for (int i = 0; i < level_ && !style_.indent->empty(); ++i) append(text_, *style_.indent);
  }

  const JsonStyle& style_;
  std::string text_;
  int level_ = 0;
};

}  // namespace

Value read_json(std::string_view text) {
  if (text.size() > kMaxTextBytes) fail(kFault, "the JSON is over {} MiB", kMaxTextBytes >> 20);
  // The parser would take it for the end.
  if (text.find('\0') != std::string_view::npos) fail(kFault, "the JSON holds a NUL byte");
  Reader reader(text);
  nlohmann::json::sax_parse(text, &reader);
  return reader.root();
}

std::string write_json(const Value& value, const JsonStyle& style) {
  Writer writer(style);
  writer.write(value);
  return writer.take_text();
}

}  // namespace linnet::jinja
