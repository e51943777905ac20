// UTF-8 for inner loops. Only measure_utf8 and find_invalid_utf8 accept text that is not valid.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace linnet::tokenizers {

inline constexpr size_t kNowhere = std::string_view::npos;
inline constexpr std::string_view kReplacementCharacter = "\uFFFD";

// Of a text at any stage, since positions are kept in 32 bits.
inline void check_text_size(size_t bytes) {
  if (bytes <= size_t{1} << 30) return;
  fail(ErrorCode::kInvalidArgument, "the text is or becomes over 1 GiB; tokenize it in parts");
}

inline bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

inline size_t character_size(char lead) {
  return std::max(1, std::countl_one(static_cast<uint8_t>(lead)));
}

inline std::string_view character_at(std::string_view text, size_t start) {
  return text.substr(start, character_size(text[start]));
}

inline std::string_view character_before(std::string_view text, size_t end) {
  size_t start = end - 1;
  while (is_continuation(text[start])) --start;
  return text.substr(start, end - start);
}

inline char32_t code_of(std::string_view character) {
  if (character.size() == 1) return static_cast<uint8_t>(character[0]);
  char32_t code = character[0] & (0x7F >> character.size());
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3F);
  return code;
}

inline void append_character(char32_t code, std::string& out) {
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(0xFF80 >> following | code >> 6 * following);
  while (following-- > 0) out += static_cast<char>(0x80 | (code >> 6 * following & 0x3F));
}

template <typename Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  for (size_t at = 0; at < text.size(); at += character_size(text[at])) {
    visit(code_of(character_at(text, at)));
  }
}

// Unicode's White_Space property.
inline bool is_white_space(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

inline std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_white_space(code_of(character_at(text, 0)))) {
    text.remove_prefix(character_size(text[0]));
  }
  return text;
}

inline std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    const std::string_view last = character_before(text, text.size());
    if (!is_white_space(code_of(last))) break;
    text.remove_suffix(last.size());
  }
  return text;
}

// The first character of some bytes, or else the most that could begin one, and at least a byte.
// That is what Unicode says to replace with one U+FFFD.
struct Utf8Sequence {
  enum class Kind : uint8_t { kWhole, kCutOff, kInvalid };
  Kind kind;
  size_t size;
};

inline Utf8Sequence measure_utf8(std::string_view bytes) {
  using enum Utf8Sequence::Kind;
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {kWhole, 1};
  if (lead < 0xC2 || lead > 0xF4) return {kInvalid, 1};
  // The second byte's range rules out long forms, surrogates and codes beyond U+10FFFF.
  const uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const size_t size = character_size(bytes[0]);
  for (size_t i = 1; i < size; ++i) {
    if (i == bytes.size()) return {kCutOff, i};
    const auto byte = static_cast<uint8_t>(bytes[i]);
    if (i == 1 ? byte < low || byte > high : !is_continuation(bytes[i])) return {kInvalid, i};
  }
  return {kWhole, size};
}

inline size_t find_invalid_utf8(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const Utf8Sequence next = measure_utf8(bytes.substr(at));
    if (next.kind != Utf8Sequence::Kind::kWhole) return at;
    at += next.size;
  }
  return kNowhere;
}

}  // namespace linnet::tokenizers
