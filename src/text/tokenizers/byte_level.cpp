#include "text/tokenizers/byte_level.h"

#include <array>
#include <cstdint>

namespace linnet::tokenizers {
namespace {

constexpr int kCharacters = 256 + 68;  // Latin-1, then stand-ins for its invisible bytes
constexpr int16_t kNoByte = -1;

struct Alphabet {
  std::array<uint16_t, 256> character_of{};
  std::array<int16_t, kCharacters> byte_of{};
};

constexpr Alphabet make_alphabet() {
  Alphabet alphabet;
  alphabet.byte_of.fill(kNoByte);
  int stand_in = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int character = is_visible ? byte : stand_in++;
    alphabet.character_of[byte] = static_cast<uint16_t>(character);
    alphabet.byte_of[character] = static_cast<int16_t>(byte);
  }
  return alphabet;
}

constexpr Alphabet kAlphabet = make_alphabet();

}  // namespace

void append_printable(std::string_view bytes, std::string& out) {
  for (const char byte : bytes) {
    const unsigned character = kAlphabet.character_of[static_cast<uint8_t>(byte)];
    if (character < 0x80) {
      out += byte;
    } else {
      out += static_cast<char>(0xC0 | character >> 6);
      out += static_cast<char>(0x80 | (character & 0x3F));
    }
  }
}

void append_literal(std::string_view spelling, std::string& out) {
  const size_t start = out.size();
  for (size_t i = 0; i < spelling.size(); ++i) {
    int character = static_cast<uint8_t>(spelling[i]);
    if (character >= 0x80) {
      const bool has_two_bytes = (character & 0xE0) == 0xC0 && i + 1 < spelling.size();
      character = has_two_bytes ? (character & 0x1F) << 6 | (spelling[++i] & 0x3F) : kCharacters;
    }
    if (character >= kCharacters || kAlphabet.byte_of[character] == kNoByte) {
      out.resize(start);
      out += spelling;
      return;
    }
    out += static_cast<char>(kAlphabet.byte_of[character]);
  }
}

}  // namespace linnet::tokenizers
