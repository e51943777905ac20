#include "tasks/speech/timekeeper.h"

#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

SymbolRole role_of(const Symbol& symbol) { return linnet::role_of(symbol.text.front()); }

// How many symbols make the first phoneme: a sound, with its stress and its modifiers.
size_t phoneme_length(std::span<const Symbol> symbols) {
  size_t length = 0;
  const auto next_is = [&](SymbolRole role) {
    return length < symbols.size() && symbols[length].word == symbols.front().word &&
           role_of(symbols[length]) == role;
  };
  while (next_is(SymbolRole::kStress)) ++length;
  if (!next_is(SymbolRole::kSound)) return 0;
  ++length;
  while (next_is(SymbolRole::kModifier)) ++length;
  return length;
}

}  // namespace

int64_t Timekeeper::add(const Passage& passage) {
  const int64_t first = first_word_ + std::ssize(words_);
  for (const Word& word : passage.words) {
    words_.push_back(
        {{.text = word.written, .punctuated = word.punctuated, .source = word.source}});
  }
  if (passage.ends_sentence && !words_.empty()) words_.back().word.ends_sentence = true;
  if (!wanted_.marks) return first;
  for (const Mark& mark : passage.marks) {
    marks_.push_back({{.kind = Timing::Kind::kMark, .text = mark.name, .source = mark.source},
                      first + static_cast<int64_t>(std::min(mark.word, passage.words.size())),
                      mark.word < passage.words.size()});
  }
  return first;
}

void Timekeeper::place(const Utterance& utterance, std::span<const int64_t> id_starts) {
  for (std::span<const Symbol> rest = utterance.symbols; !rest.empty();) {
    const size_t length = phoneme_length(rest);
    if (length > 0) place_phoneme(rest.first(length), id_starts);
    rest = rest.subspan(std::max<size_t>(length, 1));
  }
}

void Timekeeper::place_phoneme(std::span<const Symbol> symbols,
                               std::span<const int64_t> id_starts) {
  Timing phoneme = {.kind = Timing::Kind::kPhoneme,
                    .start = id_starts[symbols.front().first_id],
                    .end = id_starts[symbols.back().end_id]};
  for (const Symbol& symbol : symbols) phoneme.text += to_utf8(symbol.text);
  if (symbols.front().word == kNoWord) {
    if (wanted_.phonemes) wordless_.push_back(std::move(phoneme));
    return;
  }
  Entry& entry = words_.at(symbols.front().word - first_word_);
  if (!std::exchange(entry.is_heard, true)) entry.word.start = phoneme.start;
  entry.word.end = phoneme.end;
  phoneme.source = entry.word.source;
  if (wanted_.phonemes) entry.phonemes.push_back(std::move(phoneme));
}

std::vector<Timing> Timekeeper::take(std::optional<int64_t> unspoken, int64_t earliest) {
  std::vector<Timing> taken;
  reached_ = std::max(reached_, earliest);
  take_marks(/*leading=*/false, reached_, taken);
  while (!words_.empty() && (!unspoken || first_word_ < *unspoken)) {
    Entry& entry = words_.front();
    if (!entry.is_heard) entry.word.start = entry.word.end = reached_;
    reached_ = std::max(reached_, entry.word.end);
    take_marks(/*leading=*/true, entry.word.start, taken);
    if (wanted_.words) taken.push_back(std::move(entry.word));
    std::ranges::move(entry.phonemes, std::back_inserter(taken));
    words_.pop_front();
    ++first_word_;
    take_marks(/*leading=*/false, reached_, taken);
  }
  std::vector<Timing> all;
  std::ranges::merge(taken, std::exchange(wordless_, {}), std::back_inserter(all), {},
                     &Timing::start, &Timing::start);
  return all;
}

void Timekeeper::take_marks(bool leading, int64_t time, std::vector<Timing>& taken) {
  while (!marks_.empty() && marks_.front().next_word <= first_word_ &&
         (leading || !marks_.front().leads)) {
    Timing& mark = taken.emplace_back(std::move(marks_.front().mark));
    mark.start = mark.end = time;
    marks_.pop_front();
  }
}

std::optional<int64_t> Timekeeper::open_since() const {
  if (words_.empty() || !words_.front().is_heard) return std::nullopt;
  return words_.front().word.start;
}

}  // namespace linnet
