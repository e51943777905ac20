#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "tasks/speech/timing.h"
#include "tasks/speech/utterance.h"

namespace linnet {

// Gives a text's words, phonemes and marks their times, as its utterances are spoken. Words are
// numbered from 0 through the text.
class Timekeeper {
 public:
  explicit Timekeeper(TimingKinds wanted) : wanted_(wanted) {}

  // Returns the number of its first word.
  int64_t add(const Passage& passage);

  // `id_starts` has the sample of the text's audio at which each id starts, and lastly the end.
  void place(const Utterance& utterance, std::span<const int64_t> id_starts);

  // The timings that are now final, in order, given the first word that has sounds yet to be
  // placed. What makes no sound is put after what precedes it, and not before `earliest`.
  std::vector<Timing> take(std::optional<int64_t> unspoken, int64_t earliest);

  // The start of a word that has begun, and goes on in an utterance to come.
  std::optional<int64_t> open_since() const;

 private:
  struct Entry {
    Timing word;
    bool is_heard = false;
    std::vector<Timing> phonemes;
  };

  struct PendingMark {
    Timing mark;
    int64_t next_word = 0;
    bool leads = false;  // that word is in its passage, so it is reached when that word is
  };

  void place_phoneme(std::span<const Symbol> symbols, std::span<const int64_t> id_starts);
  void take_marks(bool leading, int64_t time, std::vector<Timing>& taken);

  TimingKinds wanted_;
  std::deque<Entry> words_;
  int64_t first_word_ = 0;  // the number of the first of them
  std::deque<PendingMark> marks_;
  std::vector<Timing> wordless_;  // phonemes
  int64_t reached_ = 0;           // the end of the last word taken
};

}  // namespace linnet
