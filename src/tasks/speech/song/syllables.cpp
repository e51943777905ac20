#include "tasks/speech/song/syllables.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

constexpr char32_t kSyllabic = U'\u0329';
constexpr char32_t kNotSyllabic = U'\u032F';

constexpr auto kDiphthongs = std::to_array<std::u32string_view>(
    {U"aɪ", U"aʊ", U"eɪ", U"oʊ", U"əʊ", U"ɔɪ", U"oɪ", U"ɛɪ", U"ʌʊ", U"ɪə",
     U"eə", U"ɛə", U"ʊə", U"ɔø", U"ɔʏ", U"œy", U"ai", U"au", U"ei", U"oi"});
constexpr std::u32string_view kOneSymbolDiphthongs = U"AIOQWY";  // Kokoro's
constexpr std::u32string_view kWeakVowels = U"əᵊɚᵻɐ";
constexpr std::u32string_view kLiquidsAndNasals = U"ɹrlɫmnŋ";
constexpr std::u32string_view kAfterObstruent = U"ɹrlwjʃʒ";  // as in "pl", "tw" and "tʃ"

bool is_among(char32_t symbol, std::u32string_view set) {
  return set.find(symbol) != std::u32string_view::npos;
}

// A sound or a space, with the marks that belong to it.
struct Phone {
  std::u32string text;
  char32_t base = ' ';
  bool starts_nucleus = false;
  bool is_glide = false;  // the rest of a nucleus

  bool is_consonant() const { return base != ' ' && !is_vowel(base); }
  bool is_stressed() const { return role_of(text.front()) == SymbolRole::kStress; }
};

using Phones = std::vector<Phone>;

Phones phones_of(std::u32string_view phonemes) {
  Phones phones;
  std::u32string stress;
  for (const char32_t symbol : phonemes) {
    const SymbolRole role = role_of(symbol);
    if (role == SymbolRole::kStress) {
      stress = symbol;
    } else if (role == SymbolRole::kModifier && !phones.empty()) {
      phones.back().text += symbol;
    } else if (role == SymbolRole::kSound) {
      phones.push_back({std::exchange(stress, {}) + symbol, symbol});
    } else if (role == SymbolRole::kSpace && !phones.empty() && phones.back().base != ' ') {
      phones.push_back({U" "});
    }
  }
  if (!phones.empty() && phones.back().base == ' ') phones.pop_back();
  return phones;
}

bool continues(const Phone& before, const Phone& vowel) {
  if (!before.starts_nucleus || vowel.is_stressed()) return false;
  if (is_among(kNotSyllabic, vowel.text)) return true;
  return before.text.back() == before.base &&
         std::ranges::count(kDiphthongs, std::u32string{before.base, vowel.base}) > 0;
}

size_t count_nuclei(const Phones& phones) {
  return std::ranges::count_if(phones, &Phone::starts_nucleus);
}

void mark_nuclei(Phones& phones) {
  for (size_t at = 0; at < phones.size(); ++at) {
    Phone& phone = phones[at];
    phone.is_glide = is_vowel(phone.base) && at > 0 && continues(phones[at - 1], phone);
    phone.starts_nucleus = is_vowel(phone.base) ? !phone.is_glide : is_among(kSyllabic, phone.text);
  }
  if (phones.empty() || count_nuclei(phones) > 0) return;
  const auto hum = std::ranges::find_if(
      phones, [](const Phone& phone) { return is_among(phone.base, kLiquidsAndNasals); });
  (hum != phones.end() ? *hum : phones.back()).starts_nucleus = true;
}

// A schwa that follows a vowel goes first, then any schwa, and a stressed vowel last.
void drop_weakest(Phones& phones) {
  std::optional<size_t> weakest;
  int least = 0;
  for (size_t at = 0; at < phones.size(); ++at) {
    const Phone& phone = phones[at];
    if (!phone.starts_nucleus) continue;
    const bool is_weak = is_among(phone.base, kWeakVowels) || phone.is_consonant();
    const bool follows_vowel = at > 0 && is_vowel(phones[at - 1].base);
    const int strength = (phone.text.front() == U'ˈ' ? 4 : 0) + (phone.is_stressed() ? 4 : 0) +
                         (is_weak ? 0 : 2) + (follows_vowel ? 0 : 1);
    if (weakest && strength >= least) continue;
    weakest = at;
    least = strength;
  }
  phones[*weakest].starts_nucleus = false;
}

bool add_nucleus(Phones& phones, std::u32string_view written, bool is_french) {
  const auto insert_schwa = [&](size_t at) {
    phones.insert(phones.begin() + at, {U"ə", U'ə', true});
    return true;
  };
  const size_t last = phones.size() - 1;
  const bool has_mute_e =
      written.ends_with('e') || written.ends_with(U"es") || written.ends_with(U"ent");
  if (is_french && has_mute_e && phones[last].base != U'ə') return insert_schwa(last + 1);
  if (written.ends_with(U"ed") && last > 0 && is_among(phones[last].base, U"td") &&
      phones[last - 1].is_consonant()) {
    phones[last] = {U"d", 'd'};
    return insert_schwa(last);
  }
  for (size_t at = 1; at <= last; ++at) {  // "re-al"
    if (!phones[at].is_glide || !is_among(phones[at].base, U"əiu")) continue;
    phones[at].is_glide = false;
    phones[at].starts_nucleus = true;
    return true;
  }
  bool has_vowel = false;
  for (size_t at = 1; at <= last; ++at) {  // "ev-er-y", "cru-el"
    const Phone& before = phones[at - 1];
    has_vowel = has_vowel || before.starts_nucleus;
    if (!has_vowel || !is_among(phones[at].base, kLiquidsAndNasals) || phones[at].starts_nucleus)
      continue;
    const bool ends_long_vowel = before.is_glide || before.text.back() == U'ː' ||
                                 is_among(before.base, kOneSymbolDiphthongs);
    const bool is_closed = at == last || phones[at + 1].is_consonant();
    if (before.is_consonant() || (ends_long_vowel && is_closed && is_among(phones[at].base, U"ɹl")))
      return insert_schwa(at);
  }
  return false;
}

// Where the onset of the nucleus at `nucleus` starts, among the phones from `first`.
size_t onset_start(const Phones& phones, size_t first, size_t nucleus) {
  size_t start = nucleus;
  if (start > first && phones[start - 1].is_consonant()) --start;
  if (start > first && start < nucleus && is_among(phones[start].base, kAfterObstruent) &&
      phones[start - 1].is_consonant() && !is_among(phones[start - 1].base, kLiquidsAndNasals)) {
    --start;
  }
  return start;
}

std::u32string text_of(const Phones& phones, size_t begin, size_t end) {
  std::u32string text;
  for (size_t at = begin; at < end; ++at) text += phones[at].text;
  return text;
}

std::vector<SyllableSounds> divided(const Phones& phones) {
  std::vector<SyllableSounds> syllables;
  size_t done = 0;
  for (size_t at = 0; at < phones.size(); ++at) {
    if (!phones[at].starts_nucleus) continue;
    const size_t onset = syllables.empty() ? 0 : onset_start(phones, done, at);
    if (!syllables.empty()) syllables.back().coda = text_of(phones, done, onset);
    done = at + 1;
    while (done < phones.size() && phones[done].is_glide) ++done;
    syllables.push_back({text_of(phones, onset, at), text_of(phones, at, done)});
  }
  if (!syllables.empty()) syllables.back().coda = text_of(phones, done, phones.size());
  return syllables;
}

}  // namespace

std::vector<SyllableSounds> syllables_of(std::u32string_view phonemes) {
  Phones phones = phones_of(phonemes);
  mark_nuclei(phones);
  return divided(phones);
}

std::vector<SyllableSounds> syllables_of(std::u32string_view phonemes, size_t count,
                                         std::u32string_view written, bool is_french) {
  Phones phones = phones_of(phonemes);
  if (phones.empty()) return {};
  mark_nuclei(phones);
  size_t nuclei = count_nuclei(phones);
  for (; nuclei > std::max<size_t>(count, 1); --nuclei) drop_weakest(phones);
  while (nuclei < count && add_nucleus(phones, written, is_french)) ++nuclei;
  return divided(phones);
}

bool is_diphthong(std::u32string_view nucleus) {
  return std::ranges::count_if(nucleus, is_vowel) > 1 ||
         nucleus.find_first_of(kOneSymbolDiphthongs) != std::u32string_view::npos;
}

}  // namespace linnet
