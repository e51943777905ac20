#include "tasks/speech/xml_document.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/text_decoder.h"
#include "base/text_table.h"
#include "base/unicode.h"

namespace linnet {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kSpaces = " \t\r\n";

// Line ends and references are left as written, so that an offset in a value is one in the text.
constexpr unsigned kParsing = pugi::parse_fragment | pugi::parse_cdata | pugi::parse_ws_pcdata;

constexpr auto kEntities = std::to_array<std::pair<std::string_view, char32_t>>(
    {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}});

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

// `number` is "233" or "xE9".
std::optional<char32_t> numbered_character(std::string_view number) {
  const bool is_hexadecimal = number.starts_with('x') || number.starts_with('X');
  if (is_hexadecimal) number.remove_prefix(1);
  uint32_t value = 0;
  const char* first = number.data();
  const char* last = first + number.size();
  const auto [end, error] = std::from_chars(first, last, value, is_hexadecimal ? 16 : 10);
  if (error != std::errc() || end != last || value == 0 || !is_code_point(value)) return {};
  return value;
}

std::string_view problem_of(pugi::xml_parse_status status) {
  switch (status) {
    case pugi::status_unrecognized_tag:
      return "this < starts no tag; write &lt; for the sign";
    case pugi::status_bad_pi:
      return "a <? is not closed by ?>";
    case pugi::status_bad_comment:
      return "a comment is not closed by -->";
    case pugi::status_bad_cdata:
      return "a CDATA section is not closed by ]]>";
    case pugi::status_bad_doctype:
      return "the DOCTYPE is malformed or out of place";
    case pugi::status_bad_attribute:
      return "an attribute is not of the form name=\"value\"";
    case pugi::status_end_element_mismatch:
      return "the start and end tags do not match; close each element, as in <break/>";
    default:
      return "a tag is malformed or cut off";
  }
}

size_t offset_of(pugi::xml_node node) { return static_cast<size_t>(node.offset_debug()); }

}  // namespace

XmlDocument::XmlDocument(std::string_view bytes) {
  TextDecoder decoder;
  text_ = to_utf8(decoder.decode(bytes));
  text_ += to_utf8(decoder.finish());
  // The parser would take it for the end.
  if (const size_t nul = text_.find('\0'); nul != kNone) reject_at(nul, "XML cannot hold a NUL");
  const pugi::xml_parse_result result =
      tree_.load_buffer(text_.data(), text_.size(), kParsing, pugi::encoding_utf8);
  if (result.status == pugi::status_out_of_memory) throw std::bad_alloc();
  if (!result) reject_at(static_cast<size_t>(result.offset), problem_of(result.status));
}

void XmlDocument::for_each_character(pugi::xml_node node, const CharacterSink& use) {
  std::string_view rest = node.value();
  const size_t end = offset_of(node) + rest.size();
  while (!rest.empty()) {
    const size_t offset = end - rest.size();
    const bool is_reference = rest.front() == '&' && node.type() != pugi::node_cdata;
    const char32_t c =
        is_reference ? take_reference(rest, offset) : from_utf8(take_character(rest)).front();
    use(c, {position(offset), position(end - rest.size())});
  }
}

std::optional<std::string> XmlDocument::attribute(pugi::xml_node element, const char* name) const {
  const pugi::xml_attribute found = element.attribute(name);
  if (!found) return std::nullopt;
  std::string_view rest = found.value();
  rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
  rest = rest.substr(0, rest.find_last_not_of(kSpaces) + 1);
  std::string value;
  while (!rest.empty()) {
    if (rest.front() == '&') {
      // Names and values all lie in the parser's one copy of the text.
      const size_t offset = offset_of(element) + static_cast<size_t>(rest.data() - element.name());
      value += to_utf8(std::u32string(1, take_reference(rest, offset)));
    } else {
      value += kSpaces.find(rest.front()) == kNone ? rest.front() : ' ';
      rest.remove_prefix(1);
    }
  }
  return value;
}

TextRange XmlDocument::start_tag(pugi::xml_node element) {
  constexpr std::string_view kStops = "\"'>";
  size_t stop = text_.find_first_of(kStops, offset_of(element));
  while (stop != kNone && text_[stop] != '>') {
    stop = text_.find_first_of(kStops, text_.find(text_[stop], stop + 1) + 1);
  }
  return {position(offset_of(element) - 1), position(std::min(stop, text_.size() - 1) + 1)};
}

void XmlDocument::reject(pugi::xml_node element, std::string_view problem) const {
  reject_at(offset_of(element) - 1, problem);
}

// Removes the "&name;" that starts `rest`, which is at `offset`.
char32_t XmlDocument::take_reference(std::string_view& rest, size_t offset) const {
  const size_t end = rest.find_first_of("; \t\r\n&", 1);
  if (end == kNone || rest[end] != ';') {
    reject_at(offset, "this & starts no entity; write &amp; for the sign");
  }
  const std::string_view name = rest.substr(1, end - 1);
  rest.remove_prefix(end + 1);
  if (name.starts_with('#')) {
    if (const std::optional<char32_t> c = numbered_character(name.substr(1))) return *c;
    reject_at(offset, fmt::format("&{}; is not a character", excerpt(name)));
  }
  for (const auto& [known, c] : kEntities) {
    if (name == known) return c;
  }
  reject_at(offset, fmt::format("&{}; is not one of XML's five entities, and no DTD is read; write "
                                "the text itself",
                                excerpt(name)));
}

TextPosition XmlDocument::position(size_t offset) {
  const auto last = static_cast<size_t>(cursor_.bytes);
  const size_t first = std::min(last, offset);
  const int64_t between = std::ranges::count_if(
      std::string_view(text_).substr(first, std::max(last, offset) - first), starts_character);
  cursor_ = {cursor_.characters + (offset < last ? -between : between),
             static_cast<int64_t>(offset)};
  return cursor_;
}

void XmlDocument::reject_at(size_t offset, std::string_view problem) const {
  std::string_view before = std::string_view(text_).substr(0, offset);
  if (before.starts_with("\uFEFF")) take_character(before);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  fail(ErrorCode::kInvalidArgument, "line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
       std::ranges::count_if(line, starts_character) + 1, problem);
}

std::string excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 60;
  if (text.size() <= kMaxBytes) return on_one_line(text);
  return on_one_line(to_utf8(from_utf8(text.substr(0, kMaxBytes)))) + "...";
}

}  // namespace linnet
