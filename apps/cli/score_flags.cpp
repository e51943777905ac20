#include "score_flags.h"

#include <span>

#include "base/error.h"
#include "command.h"
#include "tasks/speech/voice_config.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

constexpr double kMaxVerse = 1000;

// Of a file over the limit, these two give enough for it to be refused.
std::string read_bytes(InputFile& input) {
  std::string bytes;
  while (bytes.size() <= Score::kMaxBytes) {
    const std::string more = input.read_some();
    if (more.empty()) break;
    bytes += more;
  }
  return bytes;
}

std::string read_lyrics(const std::string& path) {
  InputFile input(path);
  std::string lyrics;
  while (lyrics.size() <= Score::kMaxLyricsBytes) {
    const std::optional<std::string> line = input.read_line();
    if (!line) break;
    lyrics += *line;
  }
  return lyrics;
}

Score read_file(const std::string& path, const ScoreOptions& options) {
  InputFile input(path);
  const std::string bytes = read_bytes(input);
  return decode_score(std::as_bytes(std::span(bytes)), input.name(), options);
}

void check_usage(const ScoreFlags& flags) {
  if (!flags.file && !flags.notes) {
    throw UsageError("give a MIDI or MusicXML file, or --lyrics and --notes");
  }
  if (flags.notes && !flags.reading.lyrics && !flags.lyrics_file) {
    throw UsageError("--notes needs words; give --lyrics \"twin-kle twin-kle\" or --lyrics-file");
  }
  if (flags.file == "-" && flags.lyrics_file == "-") {
    throw UsageError("the score and the lyrics cannot both come from standard input");
  }
  const std::optional<double> tempo = flags.reading.tempo;
  if (!tempo || (*tempo >= Score::kMinTempo && *tempo <= Score::kMaxTempo)) return;
  const bool is_factor = *tempo > 0 && *tempo < Score::kMinTempo;
  throw UsageError(fmt::format(
      "--tempo: {} is not between {:g} and {:g} quarter notes a minute{}", *tempo, Score::kMinTempo,
      Score::kMaxTempo,
      is_factor ? fmt::format("; to multiply the tempo, give --speed {}", *tempo) : ""));
}

}  // namespace

void ScoreFlags::declare(Options& options) {
  const Option argument =
      options.add("SCORE", file, "A MIDI or MusicXML file, or - for standard input");
  options.add("--notes", notes, "Pitches and seconds, as in \"C4:0.5 G4:0.5 R:1 67:1/3\"")
      .value_name("NOTES")
      .excludes(argument);
  const Option lyrics = options.add("--lyrics", reading.lyrics,
                                    "A syllable for each note, as in \"twin-kle star _\" "
                                    "(default: the score's)");
  options.add("--lyrics-file", lyrics_file, "Read them from a file, or - for standard input")
      .value_name("FILE")
      .excludes(lyrics);
  options.add("--part", reading.part, "By name or number (default: the first with lyrics)")
      .value_name("PART");
  options.add("--verse", verse, "Which verse (default: the next on each repeat)")
      .range(1, kMaxVerse);
  options.add("--transpose", reading.transpose, "Semitones up, or down if negative (default: 0)")
      .range(-Score::kMaxTranspose, Score::kMaxTranspose);
  options.add("--tempo", reading.tempo,
              "Quarter notes a minute (default: the score's; 60 for --notes)");
  options.add("--speed", reading.speed, "Multiplies the tempo (default: 1)")
      .range(1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
}

Score ScoreFlags::read() const {
  check_usage(*this);
  ScoreOptions options = reading;
  if (verse > 0) options.verse = verse;
  if (lyrics_file) options.lyrics = read_lyrics(*lyrics_file);
  Score score = file ? read_file(*file, options) : parse_notes(notes.value_or(""), options);
  if (!needs_syllable_counter(score)) set_lyrics(score, {});
  return score;
}

}  // namespace linnet::cli
