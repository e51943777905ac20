#include "tasks/speech/song/notation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "base/real_text.h"
#include "base/unicode.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {
namespace {

constexpr size_t kMaxListedParts = 16;

std::string list_of_parts(std::span<const std::string> names, std::optional<size_t> but = {}) {
  std::string list;
  for (size_t part = 0; part < std::min(names.size(), kMaxListedParts); ++part) {
    if (part == but) continue;
    list += fmt::format("{}{}", list.empty() ? "" : ", ", part + 1);
    if (!names[part].empty()) list += fmt::format(" ({})", excerpt(names[part]));
  }
  if (names.size() > kMaxListedParts) list += fmt::format(", and so on to {}", names.size());
  return list;
}

}  // namespace

size_t part_called(const std::string& wanted, std::span<const std::string> names) {
  const std::optional<double> number = number_in(wanted);
  if (number && *number >= 1 && *number <= static_cast<double>(names.size()) &&
      *number == std::floor(*number)) {
    return static_cast<size_t>(*number) - 1;
  }
  const std::string name = in_lower_case(wanted);
  for (size_t part = 0; part < names.size() && !name.empty(); ++part) {
    if (in_lower_case(names[part]) == name) return part;
  }
  refuse("there is no part '{}'; choose from {}", excerpt(wanted), list_of_parts(names));
}

void refuse_chord(const Note& first, const Note& second, size_t part,
                  std::span<const std::string> names) {
  const std::string chord =
      fmt::format("has a chord of {} and {} at {}, and a voice sings one note at a time",
                  pitch_name(first.pitch), pitch_name(second.pitch), second.place);
  if (names.size() == 1) refuse("it {}; keep only the melody", chord);
  refuse("part {} {}; keep only the melody, or choose another part: {}", part + 1, chord,
         list_of_parts(names, part));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string in_lower_case(std::string_view text) {
  std::u32string characters = composed(from_utf8(trimmed(text)));
  std::ranges::transform(characters, characters.begin(), to_lower_case);
  return to_utf8(characters);
}

std::optional<double> number_in(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const char* first = text.data();
  const char* last = first + text.size();
  const auto [end, error] = number_from_chars(first, last, number);
  if (error != std::errc() || end != last || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<int> semitones_above_c(char letter) {
  constexpr std::array kFromA = {9, 11, 0, 2, 4, 5, 7};
  if (letter >= 'A' && letter <= 'G') return kFromA[letter - 'A'];
  if (letter >= 'a' && letter <= 'g') return kFromA[letter - 'a'];
  return std::nullopt;
}

std::string from_windows_1252(std::string_view bytes) {
  // From 0x80, where Latin-1 has control characters.
  constexpr std::u32string_view kOwn = U"€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ";
  static_assert(kOwn.size() == 32);
  std::u32string text;
  for (const char byte : bytes) {
    const auto code = static_cast<uint8_t>(byte);
    text += code >= 0x80 && code < 0xA0 ? kOwn[code - 0x80] : char32_t{code};
  }
  return to_utf8(text);
}

}  // namespace linnet::notation
