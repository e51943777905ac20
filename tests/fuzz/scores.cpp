#include "fuzz/scores.h"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/unicode.h"
#include "fuzz/target.h"

namespace linnet::fuzz {

void check_score(Score score) {
  set_lyrics(score, [](std::span<const std::string> words) {
    std::vector<size_t> syllables;
    for (const std::string& word : words) syllables.push_back(1 + word.size() / 4);
    return syllables;
  });
  require(!score.notes.empty(), "a score has a note");
  require(score.notes[0].role == Note::Role::kStartsWord, "the first note starts a word");
  require(score.seconds <= Score::kMaxSeconds, "a score's length is within the limit");
  double time = 0;
  for (const Note& note : score.notes) {
    require(note.start >= time && note.end > note.start, "notes are in order, and none is empty");
    require(note.pitch >= Score::kLowestPitch - 1 && note.pitch <= Score::kHighestPitch + 1,
            "each pitch can be sung");
    require(is_utf8(note.text), "lyrics are UTF-8");
    time = note.end;
  }
}

void check_score_file(std::string_view bytes) {
  const auto content = std::as_bytes(std::span(bytes));
  const ScoreOptions other = {.part = "2", .verse = 2, .transpose = -1.5, .tempo = 90};
  attempt([&] { check_score(decode_score(content, "input", other)); });
  check_score(decode_score(content, "input", {}));
}

}  // namespace linnet::fuzz
