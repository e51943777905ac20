#include "tasks/speech/text/ipa.h"

#include <algorithm>

#include "tasks/speech/text/glyph.h"

namespace linnet::text {

bool looks_like_ipa(std::u32string_view text) {
  const auto is_phonetic = [](char32_t c) {
    return (c >= U'ɐ' && c <= U'˿' && c != U'ʼ' && c != U'ʻ') || is_one_of(c, U"ᵻᵊ");
  };
  if (std::ranges::any_of(text, is_phonetic)) return true;
  // These are letters of ordinary alphabets too.
  constexpr std::u32string_view kShared = U"æðøŋœθβχ";
  return text.find_first_of(kShared) != std::u32string_view::npos &&
         std::ranges::all_of(text, [&](char32_t c) {
           return (c >= 'a' && c <= 'z') || is_one_of(c, U" .'") || is_one_of(c, kShared);
         });
}

std::u32string plain_ipa(std::u32string ipa) {
  std::erase_if(ipa, [](char32_t c) { return is_one_of(c, U"./[]"); });
  std::ranges::replace(ipa, U'\'', U'ˈ');
  std::ranges::replace(ipa, U':', U'ː');
  return ipa;
}

}  // namespace linnet::text
