#include "tasks/speech/song/score.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/mapped_file.h"
#include "base/text_table.h"
#include "formats/zip.h"
#include "tasks/speech/song/notation.h"

namespace linnet {
namespace {

using namespace std::string_view_literals;
using notation::refuse;

using Reader = notation::Line (*)(std::string_view, const ScoreOptions&);

notation::Line read_file(std::string_view bytes, const ScoreOptions& options) {
  if (bytes.empty()) refuse("the file is empty");
  if (bytes.starts_with("MThd") || (bytes.starts_with("RIFF") && bytes.find("RMID") == 8)) {
    return notation::read_midi(bytes, options);
  }
  // Past any byte order mark, and the zeros of UTF-16.
  const size_t start = bytes.find_first_not_of("\xEF\xBB\xBF\xFE\xFF \t\r\n\0"sv);
  if (bytes.starts_with(kZipMagic) || (start < bytes.size() && bytes[start] == '<')) {
    return notation::read_musicxml(bytes, options);
  }
  if (bytes.starts_with("version https://git-lfs")) {
    refuse("it is a Git LFS pointer; fetch the score itself with `git lfs pull`");
  }
  refuse("it is neither a MIDI file nor MusicXML; export the score as one of those");
}

Score read_with(Reader read, std::string_view bytes, std::string_view name,
                const ScoreOptions& options) {
  try {
    notation::check_options(options);
    if (bytes.size() > Score::kMaxBytes) {
      refuse("it has over {}, the limit for a score", bytes_text(Score::kMaxBytes));
    }
    notation::Line line = read(bytes, options);
    line.score.name = name;
    return notation::singable(std::move(line), options);
  } catch (const Error& error) {
    throw error.within(name);
  }
}

}  // namespace

Score parse_notes(std::string_view notes, const ScoreOptions& options) {
  return read_with(notation::read_note_list, notes, "the melody", options);
}

Score read_score(const std::filesystem::path& path, const ScoreOptions& options) {
  const MappedFile file(path);
  return decode_score(file.bytes(), path.string(), options);
}

Score decode_score(std::span<const std::byte> bytes, std::string_view name,
                   const ScoreOptions& options) {
  return read_with(read_file, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, name,
                   options);
}

std::string pitch_name(double pitch) {
  constexpr std::array kNames = {"C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"};
  constexpr double kBeyondAnyScore = 1e6;
  if (std::isnan(pitch)) return "?";
  const double nearest = std::round(std::clamp(pitch, -kBeyondAnyScore, kBeyondAnyScore));
  const double octave = std::floor(nearest / 12);
  return fmt::format("{}{}", kNames[static_cast<size_t>(nearest - 12 * octave)],
                     std::lround(octave) - 1);
}

}  // namespace linnet
