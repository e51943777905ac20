// Notes as text: "C4:0.5 R:1/3 67:1~ 67:0.25".
#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {
namespace {

constexpr double kBeatASecond = 60;
constexpr double kHighestMidiNumber = 127;

constexpr auto kAccidentals = std::to_array<std::pair<std::string_view, int>>({{"##", 2},
                                                                               {"♯♯", 2},
                                                                               {"x", 2},
                                                                               {"𝄪", 2},
                                                                               {"#", 1},
                                                                               {"♯", 1},
                                                                               {"♮", 0},
                                                                               {"bb", -2},
                                                                               {"♭♭", -2},
                                                                               {"𝄫", -2},
                                                                               {"b", -1},
                                                                               {"♭", -1}});

// Removes it from `rest`. Empty at the end.
std::string take_item(std::string_view& rest) {
  std::string item;
  while (!rest.empty()) {
    const std::string_view character = take_character(rest);
    const char32_t c = from_utf8(character).front();
    if (!is_space(c) && c != ',' && c != U'\uFEFF') {
      item += character;
    } else if (!item.empty()) {
      break;
    }
  }
  return item;
}

std::optional<double> pitch_of(std::string_view name) {
  if (const std::optional<double> number = number_in(name)) {
    return *number >= 0 && *number <= kHighestMidiNumber ? number : std::nullopt;
  }
  const std::optional<int> step = name.empty() ? std::nullopt : semitones_above_c(name.front());
  if (!step) return std::nullopt;
  name.remove_prefix(1);
  int pitch = *step;
  for (const auto& [sign, semitones] : kAccidentals) {
    if (!name.starts_with(sign)) continue;
    name.remove_prefix(sign.size());
    pitch += semitones;
    break;
  }
  if (name.size() != 1 || name.front() < '0' || name.front() > '9') return std::nullopt;
  return pitch + 12 * (name.front() - '0' + 1);
}

std::optional<double> seconds_of(std::string_view length) {
  const size_t stroke = length.find('/');
  const std::optional<double> above = number_in(length.substr(0, stroke));
  const std::optional<double> below =
      stroke == std::string_view::npos ? 1 : number_in(length.substr(stroke + 1));
  if (!above || !below || *above <= 0 || *below <= 0) return std::nullopt;
  return *above / *below;
}

struct Item {
  std::optional<double> pitch;  // none for a rest
  double seconds = 0;
  bool is_tied = false;  // to the next
};

Item item_of(std::string_view text, std::string_view place) {
  const std::string shown = fmt::format("{}, '{}',", place, excerpt(text));
  const bool is_tied = text.ends_with('~');
  if (is_tied) text.remove_suffix(1);
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    refuse("{} has no length; write a pitch and its seconds, as in C4:0.5", shown);
  }
  const std::string_view name = text.substr(0, colon);
  const bool is_rest = name == "R" || name == "r";
  const std::optional<double> pitch = pitch_of(name);
  if (!pitch && !is_rest) {
    refuse(
        "{} has no pitch; write a name with its octave, as in C4, F#3 or Bb4, a MIDI number "
        "from 0 to 127, or R for a rest",
        shown);
  }
  const std::optional<double> seconds = seconds_of(text.substr(colon + 1));
  if (!seconds) refuse("{} needs a length above 0 in seconds, as in 0.5 or 1/3", shown);
  return {pitch, *seconds, is_tied && !is_rest};
}

[[noreturn]] void refuse_tie(const Note& note) {
  refuse(
      "{} at {} is tied by ~, but the same pitch does not follow; to sing a syllable on several "
      "pitches, put _ in the lyrics",
      pitch_name(note.pitch), note.place);
}

}  // namespace

Line read_note_list(std::string_view notes, const ScoreOptions& options) {
  if (!is_utf8(notes)) refuse("the notes are not UTF-8");
  if (options.part) part_called(*options.part, std::array<std::string, 1>());
  check_verse(options, 1);
  Score score;
  bool is_tied = false;
  size_t count = 0;
  for (std::string text = take_item(notes); !text.empty(); text = take_item(notes)) {
    check_note_count(++count);
    std::string place = fmt::format("note {}", count);
    const Item item = item_of(text, place);
    const double start = score.seconds;
    score.seconds += item.seconds;
    if (is_tied) {
      if (item.pitch != score.notes.back().pitch) refuse_tie(score.notes.back());
      score.notes.back().end = score.seconds;
    } else if (item.pitch) {
      score.notes.push_back(
          {.start = start, .end = score.seconds, .pitch = *item.pitch, .place = std::move(place)});
    }
    is_tied = item.is_tied;
  }
  if (is_tied) refuse_tie(score.notes.back());
  return {std::move(score), kBeatASecond};
}

}  // namespace linnet::notation
