#include "tasks/speech/utterance.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/unicode.h"

namespace linnet {
namespace {

constexpr size_t kNone = std::u32string_view::npos;

// Where a phrase is likely to start: at the last unstressed word, such as "and" or "of", that
// follows a stressed one.
size_t last_phrase_start(std::u32string_view phonemes) {
  size_t start = kNone;
  bool follows_stress = false;
  for (size_t begin = 0, end = 0; (end = phonemes.find(' ', begin)) != kNone; begin = end + 1) {
    const bool is_stressed = phonemes.substr(begin, end - begin).find(U'ˈ') != kNone;
    if (follows_stress && !is_stressed) start = begin;
    follows_stress = is_stressed;
  }
  return start;
}

// The length of the first piece: up to the last clause mark or phrase if that leaves a fair share,
// or else the last space.
size_t piece_length(std::u32string_view phonemes, size_t limit) {
  const std::u32string_view longest = phonemes.substr(0, limit);
  const size_t mark = longest.find_last_of(U",:;.?!—…");
  if (mark != kNone && mark >= longest.size() / 3) {
    return std::min(longest.find_first_not_of(U"\")”", mark + 1), longest.size());
  }
  const size_t phrase = last_phrase_start(longest);
  if (phrase != kNone && phrase >= longest.size() * 2 / 3) return phrase;
  const size_t space = longest.rfind(' ');
  return space != kNone ? space + 1 : longest.size();
}

void append(std::vector<int64_t>& ids, const std::vector<int64_t>& more) {
  ids.insert(ids.end(), more.begin(), more.end());
}

}  // namespace

void UtteranceBuilder::add(std::u32string_view phonemes, int64_t word) {
  pending_ += phonemes;
  words_.resize(pending_.size(), word);
  while (const size_t length = complete_length()) emit(length);
}

// How much of what is pending should be spoken without waiting for the sentence to end.
size_t UtteranceBuilder::complete_length() const {
  const PieceLimits limits = config_.family->limits(speed_);
  const auto grown = static_cast<size_t>(limits.growth * static_cast<double>(spoken_));
  size_t limit =
      quality_ == Quality::kHigh ? limits.longest : std::clamp(grown, limits.first, limits.longest);
  if (quality_ == Quality::kFast) {
    if (spoken_ == 0) limit = kMaxFirstPhonemes;
    const size_t mark = pending_.find_first_of(U",:;", kMinClausePhonemes);
    if (mark < limit) return mark + 1;
  }
  return pending_.size() > limit ? piece_length(pending_, limit - limits.shortest_rest) : 0;
}

void UtteranceBuilder::begin_text() {
  pending_.clear();
  words_.clear();
  ready_.clear();
  spoken_ = 0;
  starts_sentence_ = true;
}

void UtteranceBuilder::end_sentence() {
  while (!pending_.empty()) emit(pending_.size());
  starts_sentence_ = true;
}

std::vector<Utterance> UtteranceBuilder::take() { return std::exchange(ready_, {}); }

std::optional<int64_t> UtteranceBuilder::pending_word() const {
  const auto found = std::ranges::find_if(words_, [](int64_t word) { return word != kNoWord; });
  return found != words_.end() ? std::optional(*found) : std::nullopt;
}

// Makes an utterance of at most `length` pending phonemes: fewer if one of them asks for silence.
void UtteranceBuilder::emit(size_t length) {
  const std::vector<int64_t>& pad = config_.ids.at(U"_");
  Utterance utterance{.ids = config_.ids.at(U"^"), .starts_sentence = starts_sentence_};
  append(utterance.ids, pad);
  bool audible = false;
  std::u32string_view rest = std::u32string_view(pending_).substr(0, length);
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  while (!rest.empty() && utterance.silence_after == 0) {
    const std::u32string symbol = first_symbol(rest);
    const int64_t word = words_[length - rest.size()];
    rest.remove_prefix(symbol.size());
    utterance.phonemes += symbol;
    if (const std::vector<int64_t>* ids = ids_of(symbol)) {
      const size_t first_id = utterance.ids.size();
      append(utterance.ids, *ids);
      append(utterance.ids, pad);
      utterance.symbols.push_back({symbol, first_id, utterance.ids.size(), word});
      audible = audible || is_letter_or_digit(symbol.front());
    }
    const auto silence = config_.silence_after.find(symbol);
    if (silence != config_.silence_after.end()) utterance.silence_after = silence->second;
  }
  append(utterance.ids, config_.ids.at(U"$"));
  pending_.erase(0, length - rest.size());
  words_.erase(words_.begin(), words_.end() - std::ssize(pending_));
  // Given punctuation alone, a voice mumbles.
  if (!audible) return;
  spoken_ += utterance.phonemes.size();
  ready_.push_back(std::move(utterance));
  starts_sentence_ = false;
}

std::u32string UtteranceBuilder::first_symbol(std::u32string_view phonemes) const {
  for (const std::u32string& cluster : config_.vowel_clusters) {
    if (phonemes.starts_with(cluster)) return cluster;
  }
  return {phonemes.front()};
}

// Null, with a warning the first time, for a symbol that the voice lacks.
const std::vector<int64_t>* UtteranceBuilder::ids_of(const std::u32string& symbol) {
  auto found = config_.ids.find(symbol);
  if (found == config_.ids.end() && config_.phoneme_type == PhonemeType::kText) {
    // The older of these voices were trained on lower case.
    found = config_.ids.find({to_lower_case(symbol.front())});
  }
  if (found != config_.ids.end()) return &found->second;
  if (missing_.insert(symbol).second) {
    warn(fmt::format("the voice has no symbol '{}' (U+{:04X}), so it is left out", to_utf8(symbol),
                     static_cast<uint32_t>(symbol.front())));
  }
  return nullptr;
}

}  // namespace linnet
