#pragma once

#include "fuzz/target.h"
#include "tasks/speech/passage.h"

namespace linnet::fuzz {

// What the phonemizer and the timings take on trust.
inline void check_passage(const Passage& passage) {
  for (const Word& word : passage.words) {
    require(word.begin <= word.end && word.end <= passage.text.size(), "words lie in the text");
  }
  for (const Mark& mark : passage.marks) {
    require(mark.word <= passage.words.size(), "marks lie among the words");
  }
  require(passage.delivery.speed > 0 && passage.delivery.volume >= 0, "a delivery can be spoken");
  require(passage.pause_before.value_or(0) >= 0, "no pause is negative");
}

}  // namespace linnet::fuzz
