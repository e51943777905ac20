#include "tasks/speech/song/lyric_spelling.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/unicode.h"

namespace linnet {
namespace {

constexpr size_t kNone = std::u32string_view::npos;

// By their letters, with each run of one cut to two.
constexpr auto kDrawnOut = std::to_array<std::pair<std::u32string_view, std::u32string_view>>({
    {U"mm", U"[[m]]"},
    {U"hm", U"[[hm]]"},
    {U"hmm", U"[[hm]]"},
    {U"nn", U"[[n]]"},
    {U"oo", U"[[ˈuː]]"},
    {U"ooh", U"[[ˈuː]]"},
    {U"oohh", U"[[ˈuː]]"},
    {U"aa", U"[[ˈɑː]]"},
    {U"aah", U"[[ˈɑː]]"},
    {U"ahh", U"[[ˈɑː]]"},
    {U"aahh", U"[[ˈɑː]]"},
    {U"ee", U"[[ˈiː]]"},
    {U"ohh", U"oh"},
});

bool has_phonemes(std::u32string_view word) { return word.find(U"[[") != kNone; }

bool is_shouted(const std::u32string& word) {
  return !has_phonemes(word) && std::ranges::none_of(word, is_lower_case);
}

void respell_drawn_out(std::u32string& word) {
  const std::u32string bare = bare_word(word);
  std::u32string runs;
  for (const char32_t letter : bare) {
    if (!runs.ends_with(std::u32string(2, letter))) runs += letter;
  }
  for (const auto& [written, sung] : kDrawnOut) {
    if (runs != written) continue;
    word.replace(std::ranges::find_if(word, is_letter_or_digit) - word.begin(), bare.size(), sung);
  }
}

// The score still has the fewer notes, so the vowel that comes back is passed over.
void restore_elided(std::u32string& word) {
  for (size_t at = 1; at + 1 < word.size(); ++at) {
    if (word[at] != '\'' && word[at] != U'’') continue;
    const std::u32string before = bare_word(std::u32string_view(word).substr(0, at));
    const std::u32string after = bare_word(std::u32string_view(word).substr(at + 1));
    if (before.empty() || after.empty()) continue;
    if (before == U"th") {
      word.replace(at, 1, U"e ");
    } else if (before.find_last_of(U"aeiouy") != before.size() - 1 && after != U"re" &&
               (after.front() == 'n' || after.front() == 'r')) {
      word[at] = 'e';
    }
    return;
  }
}

}  // namespace

std::u32string bare_word(std::u32string_view word) {
  while (!word.empty() && !is_letter_or_digit(word.front())) word.remove_prefix(1);
  while (!word.empty() && !is_letter_or_digit(word.back())) word.remove_suffix(1);
  std::u32string bare(word);
  std::ranges::transform(bare, bare.begin(), to_lower_case);
  return bare;
}

void respell_lyrics(std::span<std::u32string> words, bool is_english) {
  const bool shouts = 2 * std::ranges::count_if(words, is_shouted) > std::ssize(words);
  for (std::u32string& word : words) {
    if (has_phonemes(word)) continue;
    if (shouts && is_shouted(word)) std::ranges::transform(word, word.begin(), to_lower_case);
    if (is_english) restore_elided(word);
    respell_drawn_out(word);
  }
}

// Two alike are more often a word, such as "ma-ma".
bool is_refrain(std::span<const std::u32string> syllables) {
  if (syllables.size() < 2) return false;
  const std::u32string first = bare_word(syllables.front());
  const std::u32string last = bare_word(syllables.back());
  const bool repeats = std::ranges::all_of(
      syllables.subspan(1),
      [&](const std::u32string& syllable) { return bare_word(syllable) == last; });
  if (!repeats || last.empty()) return false;
  return syllables.size() > 2 ? first == last || last == U"la" : first == U"la" && last == U"la";
}

}  // namespace linnet
