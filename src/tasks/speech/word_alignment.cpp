#include "tasks/speech/word_alignment.h"

#include <algorithm>
#include <limits>

#include "base/unicode.h"
#include "tasks/speech/utterance.h"

namespace linnet {
namespace {

// The capitals are Kokoro's diphthongs.
constexpr std::u32string_view kVowels = U"aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵊᵻᵿAIOQWY";

// In context a vowel is often another, and a space is often lost.
constexpr int kLostSpace = 1;
constexpr int kOtherOfItsClass = 2;
constexpr int kExtraOrLost = 3;
constexpr int kOtherClass = 5;
constexpr int kNever = std::numeric_limits<int>::max() / 2;

// How far the two may drift apart, which keeps the work in proportion to their length.
constexpr size_t kDrift = 256;

// A sound or a space.
struct Unit {
  char32_t symbol = ' ';
  bool is_vowel = false;
  int64_t label = 0;  // its word, or its place among the phonemes
};

void add_unit(std::vector<Unit>& units, char32_t symbol, int64_t label) {
  const SymbolRole role = role_of(symbol);
  if (role == SymbolRole::kSound) {
    units.push_back({symbol, is_vowel(symbol), label});
  } else if (role == SymbolRole::kSpace && !units.empty() && units.back().symbol != ' ') {
    units.push_back({.label = label});
  }
}

int cost_of_pair(const Unit& said, const Unit& expected) {
  if (said.symbol == expected.symbol) return 0;
  if (said.symbol == ' ' || expected.symbol == ' ') return kNever;
  return said.is_vowel == expected.is_vowel ? kOtherOfItsClass : kOtherClass;
}

// The cheapest edits that turn each start of what was expected into each start of what was said,
// near the diagonal.
class EditTable {
 public:
  EditTable(std::span<const Unit> said, std::span<const Unit> expected)
      : said_(said),
        expected_(expected),
        reach_(kDrift + expected.size() / said.size()),
        width_(std::min(2 * reach_, expected.size()) + 1),
        costs_((said.size() + 1) * width_, kNever) {
    for (size_t row = 0; row <= said.size(); ++row) {
      const size_t first = first_column(row);
      for (size_t column = first; column < first + width_; ++column) {
        const int best = std::min({paired(row, column), extra(row, column), lost(row, column)});
        costs_[row * width_ + column - first] = row + column == 0 ? 0 : std::min(best, kNever);
      }
    }
  }

  // For each unit said, the expected one that it stands for, or else follows.
  std::vector<size_t> partners() const {
    std::vector<size_t> partners(said_.size());
    size_t column = expected_.size();
    for (size_t row = said_.size(); row > 0 && column > 0;) {
      const int cost = at(row, column);
      if (cost == paired(row, column)) {
        partners[--row] = --column;
      } else if (cost == lost(row, column)) {
        --column;
      } else {
        partners[--row] = column - 1;
      }
    }
    return partners;
  }

 private:
  size_t first_column(size_t row) const {
    const size_t middle = row * expected_.size() / said_.size();
    return std::min(middle - std::min(middle, reach_), expected_.size() + 1 - width_);
  }

  int at(size_t row, size_t column) const {
    const size_t first = first_column(row);
    if (column < first || column >= first + width_) return kNever;
    return costs_[row * width_ + column - first];
  }

  int paired(size_t row, size_t column) const {
    if (row == 0 || column == 0) return kNever;
    return at(row - 1, column - 1) + cost_of_pair(said_[row - 1], expected_[column - 1]);
  }

  int extra(size_t row, size_t column) const {
    return row == 0 ? kNever : at(row - 1, column) + kExtraOrLost;
  }

  int lost(size_t row, size_t column) const {
    if (column == 0) return kNever;
    return at(row, column - 1) + (expected_[column - 1].symbol == ' ' ? kLostSpace : kExtraOrLost);
  }

  std::span<const Unit> said_;
  std::span<const Unit> expected_;
  size_t reach_;
  size_t width_;
  std::vector<int> costs_;  // [said + 1, width]
};

void spread_to_marks(std::u32string_view phonemes, std::vector<int64_t>& owners) {
  for (size_t index = 1; index < phonemes.size(); ++index) {
    if (role_of(phonemes[index]) == SymbolRole::kModifier) owners[index] = owners[index - 1];
  }
  for (size_t index = phonemes.size() - 1; index > 0; --index) {
    if (role_of(phonemes[index - 1]) == SymbolRole::kStress) owners[index - 1] = owners[index];
  }
}

}  // namespace

SymbolRole role_of(char32_t symbol) {
  if (symbol == U'ˈ' || symbol == U'ˌ') return SymbolRole::kStress;
  if (is_space(symbol)) return SymbolRole::kSpace;
  if (is_vowel(symbol)) return SymbolRole::kSound;
  const std::string_view category = general_category(symbol);
  if (category == "Lm" || category == "Sk" || category.front() == 'M') return SymbolRole::kModifier;
  return is_letter_or_digit(symbol) ? SymbolRole::kSound : SymbolRole::kPunctuation;
}

bool is_vowel(char32_t symbol) { return kVowels.find(symbol) != std::u32string_view::npos; }

std::vector<int64_t> align_words(std::u32string_view phonemes, std::span<const WordAlone> words) {
  std::vector<Unit> said;
  for (size_t index = 0; index < phonemes.size(); ++index) {
    add_unit(said, phonemes[index], static_cast<int64_t>(index));
  }
  std::vector<Unit> expected;
  for (const WordAlone& word : words) {
    if (std::ranges::count(word.phonemes, SymbolRole::kSound, role_of) == 0) continue;
    // An extra sound after a space belongs to the word that follows.
    add_unit(expected, ' ', word.number);
    if (!expected.empty()) expected.back().label = word.number;
    for (const char32_t symbol : word.phonemes) add_unit(expected, symbol, word.number);
  }

  std::vector<int64_t> owners(phonemes.size(), kNoWord);
  if (said.empty() || expected.empty()) return owners;
  const std::vector<size_t> partners = EditTable(said, expected).partners();
  for (size_t index = 0; index < said.size(); ++index) {
    if (said[index].symbol != ' ') owners[said[index].label] = expected[partners[index]].label;
  }
  spread_to_marks(phonemes, owners);
  return owners;
}

}  // namespace linnet
