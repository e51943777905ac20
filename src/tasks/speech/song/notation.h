// What the readers of all formats share.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "tasks/speech/song/score.h"

namespace linnet::notation {

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_formatted(ErrorCode::kInvalidArgument, format, fmt::make_format_args(args...));
}

// A part as it is written: at its own pitch and tempo, and with what words it has.
struct Line {
  Score score;
  double tempo = 0;  // at its first note
};

// These choose the part and the verse. Their errors do not name the score.
Line read_note_list(std::string_view notes, const ScoreOptions& options);
Line read_midi(std::string_view bytes, const ScoreOptions& options);
Line read_musicxml(std::string_view bytes, const ScoreOptions& options);

// Before and after a reader. The second applies the other options.
void check_options(const ScoreOptions& options);
Score singable(Line line, const ScoreOptions& options);

void check_note_count(size_t count);
void check_text(const Note& note);
void check_verse(const ScoreOptions& options, size_t verses);

// `names` has one for each part, which may be empty.
size_t part_called(const std::string& wanted, std::span<const std::string> names);
[[noreturn]] void refuse_chord(const Note& first, const Note& second, size_t part,
                               std::span<const std::string> names);

std::string_view trimmed(std::string_view text);
std::string in_lower_case(std::string_view text);        // and trimmed
std::optional<double> number_in(std::string_view text);  // finite, and all of the text
std::optional<int> semitones_above_c(char letter);       // in either case
std::string from_windows_1252(std::string_view bytes);   // which includes Latin-1

}  // namespace linnet::notation
