// Sets lyrics that were given as a text under the notes.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tasks/speech/song/notation.h"
#include "tasks/speech/song/score.h"
#include "tasks/speech/song/written_lyrics.h"
#include "tasks/speech/xml_document.h"

namespace linnet {
namespace {

using notation::refuse;
using notation::Syllable;
using Role = Note::Role;
using Syllables = std::vector<Syllable>;

bool is_held(const Note& note) { return note.role == Role::kHolds; }

bool fits(const Syllables& syllables, const std::vector<Note>& notes) {
  if (syllables.size() == notes.size()) return true;
  return !notes.empty() && !is_held(notes.front()) &&
         syllables.size() + std::ranges::count_if(notes, is_held) == notes.size();
}

// Where the words without hyphens are.
std::vector<size_t> undivided_words(const Syllables& syllables) {
  std::vector<size_t> words;
  bool is_undivided = false;
  for (size_t at = 0; at < syllables.size(); ++at) {
    if (syllables[at].role == Role::kStartsWord) {
      words.push_back(at);
      is_undivided = true;
    } else if (syllables[at].role == Role::kStartsSyllable && std::exchange(is_undivided, false)) {
      words.pop_back();
    }
  }
  return words;
}

bool needs_counting(const Syllables& syllables, const std::vector<Note>& notes) {
  return !fits(syllables, notes) && syllables.size() < notes.size() &&
         !undivided_words(syllables).empty();
}

Syllables as_said(const Syllables& written, const SyllableCounter& count) {
  const std::vector<size_t> places = undivided_words(written);
  std::vector<std::string> words;
  words.reserve(places.size());
  for (const size_t at : places) words.push_back(written[at].text);
  const std::vector<size_t> counts = count(words);
  if (counts.size() != words.size()) {
    fail(ErrorCode::kRuntime, "syllables were counted for {} of {} words", counts.size(),
         words.size());
  }
  Syllables said;
  size_t word = 0;
  for (size_t at = 0; at < written.size(); ++at) {
    said.push_back(written[at]);
    if (word == places.size() || places[word] != at) continue;
    const size_t on_first_note = 1 + written[at].elisions;
    const size_t more = std::max(counts[word++], on_first_note) - on_first_note;
    said.insert(said.end(), std::min(more, Score::kMaxTextBytes), {.role = Role::kStartsSyllable});
  }
  return said;
}

// For a syllable without a text of its own, that which it is part of.
std::string text_at(const Syllables& syllables, size_t at) {
  while (at > 0 && syllables[at].text.empty()) --at;
  return excerpt(syllables[at].text);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

[[noreturn]] void refuse_counts(const Syllables& syllables, size_t written,
                                const std::vector<Note>& notes) {
  std::string counts = "the lyrics have " + counted(syllables.size(), "syllable");
  if (std::ranges::count(syllables, Role::kHolds, &Syllable::role) > 0) counts += " with each _";
  if (written != syllables.size()) counts += fmt::format(" ({} by their hyphens)", written);
  counts += " for " + counted(notes.size(), "note");
  const size_t held = std::ranges::count_if(notes, is_held);
  if (held > 0 && !is_held(notes.front())) {
    counts += fmt::format(" ({} with the score's melismas)", notes.size() - held);
  }
  if (syllables.size() > notes.size()) {
    const Syllable& first = syllables[notes.size()];
    refuse(
        "{}: syllable {}, {}'{}', is the first without a note; add notes, or join two words on "
        "one with ~",
        counts, notes.size() + 1, first.text.empty() ? "in " : "",
        text_at(syllables, notes.size()));
  }
  const Note& first = notes[syllables.size()];
  refuse(
      "{}: {} at {}, after '{}', is the first without a syllable; divide words with hyphens, or "
      "hold a syllable for one more note with _",
      counts, pitch_name(first.pitch), first.place, text_at(syllables, syllables.size() - 1));
}

std::vector<Note> with_lyrics(std::vector<Note> notes, std::string_view lyrics,
                              const SyllableCounter& count) {
  Syllables syllables = notation::split_lyrics(lyrics);
  if (syllables.empty()) refuse("the lyrics have no words");
  if (syllables.front().role == Role::kHolds) {
    refuse("the lyrics start with _, which holds the syllable before it; start with a word");
  }
  const size_t written = syllables.size();
  if (count && needs_counting(syllables, notes)) syllables = as_said(syllables, count);
  if (!fits(syllables, notes)) refuse_counts(syllables, written, notes);
  const bool keeps_melismas = syllables.size() < notes.size();
  auto next = syllables.begin();
  for (Note& note : notes) {
    if (keeps_melismas && is_held(note)) continue;
    note.role = next->role;
    note.text = std::move(next->text);
    notation::check_text(note);
    ++next;
  }
  return notes;
}

}  // namespace

void set_lyrics(Score& score, const SyllableCounter& count) {
  if (score.lyrics.empty()) return;
  try {
    score.notes = with_lyrics(score.notes, score.lyrics, count);
  } catch (const Error& error) {
    throw error.within(score.name);
  }
  score.lyrics.clear();
}

bool needs_syllable_counter(const Score& score) {
  return needs_counting(notation::split_lyrics(score.lyrics), score.notes);
}

}  // namespace linnet
