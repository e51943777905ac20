// The options and the limits, which are the same for every format.
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/text_table.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/song/written_lyrics.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {
namespace {

constexpr double kOctave = 12;

// `notes` are not yet transposed. Whole octaves come first, since they keep the key.
std::string mend_for_range(const std::vector<Note>& notes, double transpose) {
  const auto [low, high] = std::ranges::minmax_element(notes, {}, &Note::pitch);
  const double least = std::max(std::ceil(Score::kLowestPitch - low->pitch), -Score::kMaxTranspose);
  const double most =
      std::min(std::floor(Score::kHighestPitch - high->pitch), Score::kMaxTranspose);
  if (least > most) {
    return fmt::format("no transposition fits all of {} to {}", pitch_name(low->pitch),
                       pitch_name(high->pitch));
  }
  const double octaves =
      kOctave * (transpose < least ? std::ceil(least / kOctave) : std::floor(most / kOctave));
  const bool octaves_fit = octaves >= least && octaves <= most;
  const double fitting = octaves_fit ? octaves : std::clamp(std::round(transpose), least, most);
  return fmt::format("transpose by {} to make it fit", std::lround(fitting));
}

void transpose_within_range(std::vector<Note>& notes, double transpose) {
  for (const Note& note : notes) {
    const double pitch = note.pitch + transpose;
    if (pitch >= Score::kLowestPitch && pitch <= Score::kHighestPitch) continue;
    const std::string origin =
        transpose == 0 ? "" : fmt::format(" ({} transposed)", pitch_name(note.pitch));
    refuse("{}{} at {} is {} the range that can be sung, {} to {}; {}", pitch_name(pitch), origin,
           note.place, pitch < Score::kLowestPitch ? "below" : "above",
           pitch_name(Score::kLowestPitch), pitch_name(Score::kHighestPitch),
           mend_for_range(notes, transpose));
  }
  for (Note& note : notes) note.pitch += transpose;
}

void change_speed(Score& score, double speed) {
  score.seconds = std::max(score.seconds, score.notes.back().end) / speed;
  if (std::isnan(score.seconds) || score.seconds > Score::kMaxSeconds) {
    refuse("it lasts {:.6g} seconds, and the limit is {:g}", score.seconds, Score::kMaxSeconds);
  }
  for (Note& note : score.notes) {
    note.start /= speed;
    note.end /= speed;
    if (note.end > note.start) continue;
    refuse("{} at {} is too short to be sung", pitch_name(note.pitch), note.place);
  }
}

// A file may give its introduction to the singer's part.
void rest_until_first_word(Score& score) {
  std::vector<Note>& notes = score.notes;
  const auto first = std::ranges::find(notes, Note::Role::kStartsWord, &Note::role);
  if (first == notes.end()) {
    refuse(
        "there are no words to sing; give lyrics with a syllable for each note, as in "
        "\"twin-kle twin-kle\"");
  }
  if (first == notes.begin()) return;
  const auto count = first - notes.begin();
  warn(on_one_line(fmt::format("{}: {} {} before the first word, at {}, will not be sung",
                               score.name, count, count == 1 ? "note" : "notes", first->place)));
  notes.erase(notes.begin(), first);
}

}  // namespace

void check_options(const ScoreOptions& options) {
  const auto is_between = [](double value, double low, double high) {
    return value >= low && value <= high;
  };
  if (!is_between(options.transpose, -Score::kMaxTranspose, Score::kMaxTranspose)) {
    refuse("a transposition of {} is not between -{:g} and {:g} semitones", options.transpose,
           Score::kMaxTranspose, Score::kMaxTranspose);
  }
  if (options.tempo && !is_between(*options.tempo, Score::kMinTempo, Score::kMaxTempo)) {
    refuse(
        "a tempo of {} is not between {:g} and {:g} quarter notes a minute; to multiply the "
        "tempo, give a speed",
        *options.tempo, Score::kMinTempo, Score::kMaxTempo);
  }
  if (!std::isfinite(options.speed) || options.speed <= 0) {
    refuse("a speed of {} is not a number above 0", options.speed);
  }
  if (options.verse && *options.verse < 1) {
    refuse("there is no verse {}, as they are counted from 1", *options.verse);
  }
}

Score singable(Line line, const ScoreOptions& options) {
  Score score = std::move(line.score);
  if (score.notes.empty()) refuse("there are no notes to sing");
  check_note_count(score.notes.size());
  if (options.lyrics) score.lyrics = *options.lyrics;
  if (options.lyrics || !score.lyrics.empty()) {
    if (split_lyrics(score.lyrics).empty()) {
      refuse("the lyrics have no words; give lyrics with a syllable for each note");
    }
    for (Note& note : score.notes) note.text.clear();
  } else {
    rest_until_first_word(score);
    for (const Note& note : score.notes) check_text(note);
  }
  transpose_within_range(score.notes, options.transpose);
  change_speed(score, options.speed * (options.tempo ? *options.tempo / line.tempo : 1));
  return score;
}

void check_note_count(size_t count) {
  if (count > Score::kMaxNotes) refuse("it has over {} notes, the limit", Score::kMaxNotes);
}

void check_text(const Note& note) {
  if (note.text.size() <= Score::kMaxTextBytes) return;
  refuse("'{}' at {} is too long for one note, which takes {} bytes at most", excerpt(note.text),
         note.place, Score::kMaxTextBytes);
}

void check_verse(const ScoreOptions& options, size_t verses) {
  verses = std::max<size_t>(verses, 1);
  if (!options.verse || std::cmp_less_equal(*options.verse, verses)) return;
  refuse("there is no verse {}, as it has only {}", *options.verse, verses);
}

}  // namespace linnet::notation
