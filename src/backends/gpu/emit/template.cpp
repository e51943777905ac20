#include "backends/gpu/emit/template.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

namespace linnet::gpu {
namespace {

using Lines = std::span<const std::string_view>;

bool is_in_word(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

std::string_view unindented(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

// `replace` gets each field's name, and the text that mentions it.
template <typename Replace>
std::string substitute(std::string_view text, const Replace& replace) {
  std::string result;
  for (size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    const size_t braces = text.substr(at + 1).starts_with('{') ? 1 : 0;
    const std::string_view after = text.substr(at + 1 + braces);
    const std::string_view name = after.substr(0, word_length(after));
    const size_t length = 1 + name.size() + 2 * braces;
    result += text.substr(0, at);
    result += replace(name, text.substr(at, length));
    text.remove_prefix(at + length);
  }
  return result.append(text);
}

class Expander {
 public:
  explicit Expander(Fields fields) : fields_(std::move(fields)) {}

  std::string expand(std::string_view text) {
    if (text.find_first_of("$@") == std::string_view::npos) return std::string(text);
    std::vector<std::string_view> lines;
    for (size_t start = 0; start < text.size(); start += lines.back().size())
      lines.push_back(
          text.substr(start, std::min(text.find('\n', start), text.size()) + 1 - start));
    return expand_lines(lines);
  }

 private:
  const std::string& value_of(std::string_view name) const {
    const auto found = fields_.find(name);
    if (found == fields_.end())
      throw std::logic_error(fmt::format("a kernel's text lacks the field '{}'", name));
    return found->second.text;
  }

  std::string expand_lines(Lines lines) {
    std::string result;
    while (!lines.empty()) {
      if (!unindented(lines[0]).starts_with('@')) {
        result += substitute(lines[0], [this](std::string_view name, std::string_view /*whole*/) {
          return expand(std::string(value_of(name)));
        });
        lines = lines.subspan(1);
        continue;
      }
      const size_t end = find_closing(lines, "@end");
      result += expand_block(lines.first(end));
      lines = lines.subspan(end + 1);
    }
    return result;
  }

  // The line of the block that begins at lines[0] with this directive; or else lines.size().
  static size_t find_closing(Lines lines, std::string_view directive) {
    int depth = 0;
    for (size_t index = 1; index < lines.size(); ++index) {
      const std::string_view line = unindented(lines[index]);
      if (depth == 0 && line.starts_with(directive)) return index;
      if (line.starts_with("@") && !line.starts_with("@e")) ++depth;
      if (line.starts_with("@end")) --depth;
    }
    if (directive == "@end") throw std::logic_error("a kernel's text lacks an @end");
    return lines.size();
  }

  std::string expand_block(Lines block) {
    const std::string_view head = unindented(block[0]).substr(0, unindented(block[0]).find('\n'));
    const std::string_view last = head.substr(head.rfind(' ') + 1);
    if (head.starts_with("@if")) {
      const bool is_negated = last.starts_with('!');
      const std::string& value = value_of(last.substr(is_negated ? 1 : 0));
      const size_t otherwise = find_closing(block, "@else");
      return expand_lines((value.empty() || value == "0") == is_negated
                              ? block.subspan(1, otherwise - 1)
                              : block.subspan(std::min(otherwise + 1, block.size())));
    }
    const std::string_view after = head.substr(head.find(' ') + 1);
    const std::string counter(after.substr(0, word_length(after)));
    const int count = std::stoi(last[0] <= '9' ? std::string(last) : value_of(last));
    std::string result;
    const int first = head.starts_with("@with") ? count : 0;
    for (int index = first; index < (head.starts_with("@with") ? count + 1 : count); ++index) {
      fields_[counter] = index;
      result += expand_lines(block.subspan(1));
    }
    return result;
  }

  Fields fields_;
};

}  // namespace

std::string expand(std::string_view text, Fields fields) {
  return Expander(std::move(fields)).expand(text);
}

std::string fill_in(std::string_view text, const Fields& fields) {
  return substitute(text, [&](std::string_view name, std::string_view whole) {
    const auto found = fields.find(name);
    return found != fields.end() ? found->second.text : std::string(whole);
  });
}

size_t word_length(std::string_view text) {
  return std::ranges::find_if_not(text, is_in_word) - text.begin();
}

bool mentions(std::string_view code, std::string_view word) {
  for (size_t at = code.find(word); at != std::string_view::npos; at = code.find(word, at + 1)) {
    if ((at == 0 || !is_in_word(code[at - 1])) && word_length(code.substr(at)) == word.size())
      return true;
  }
  return false;
}

std::string float_literal(double value) {
  const auto narrow = static_cast<float>(value);
  if (narrow == 0 && !std::signbit(narrow)) return "0.0f";
  // Compilers differ on what a decimal at the ends of the range means.
  if (!std::isnormal(narrow) || std::abs(narrow) > 1e38F)
    return fmt::format("from_bits({:#x}u)", std::bit_cast<uint32_t>(narrow));
  return fmt::format("({:.8e}f)", narrow);
}

}  // namespace linnet::gpu
