// One line of melody, with its words. docs/scores.md describes the formats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

struct Note {
  enum class Role : uint8_t {
    kStartsWord,
    kStartsSyllable,  // of the same word
    kHolds,           // the syllable before it
  };

  double start = 0;  // seconds
  double end = 0;
  double pitch = 0;  // a MIDI number, which may have a fraction: 69 is 440 Hz
  Role role = Role::kHolds;
  // UTF-8, with its punctuation. A word is the texts of its notes joined, and may have spaces in
  // it where one note takes the end of a word and the start of another.
  std::string text;
  std::string place;  // for messages, as "bar 3" or "note 5"
};

struct Score {
  static constexpr double kLowestPitch = 36;   // C2
  static constexpr double kHighestPitch = 84;  // C6
  static constexpr double kMinTempo = 10;
  static constexpr double kMaxTempo = 1000;
  static constexpr double kMaxTranspose = 48;
  static constexpr double kMaxSeconds = 3600;
  static constexpr size_t kMaxNotes = 100'000;
  static constexpr size_t kMaxBytes = size_t{64} << 20;
  static constexpr size_t kMaxLyricsBytes = size_t{4} << 20;
  static constexpr size_t kMaxTextBytes = 500;  // on one note

  std::string name;         // what messages call it
  std::vector<Note> notes;  // at least one; in order, none empty, and none overlapping
  double seconds = 0;       // with any rests at its end
  // Words that are not yet set to the notes. If there are none, the first note starts a word.
  // If there are some, the notes have no text, and their roles only show the file's melismas.
  std::string lyrics;
};

struct ScoreOptions {
  std::optional<std::string> lyrics;  // in place of the file's
  std::optional<std::string> part;    // a name, or a number from 1; else the first with lyrics
  std::optional<int> verse;           // from 1; else each pass through a repeat takes the next
  double transpose = 0;               // semitones
  std::optional<double> tempo;        // quarter notes a minute at the start; changes keep in step
  double speed = 1;                   // multiplies the tempo
};

// These give a score that can be sung, or throw an error that names it, the place and the cause.

// `notes` are as "C4:0.5 R:1 67:0.25", in seconds, which are beats at a tempo of 60.
Score parse_notes(std::string_view notes, const ScoreOptions& options);
// MIDI or MusicXML, plain or compressed, which are told apart by their contents.
Score read_score(const std::filesystem::path& path, const ScoreOptions& options);
Score decode_score(std::span<const std::byte> bytes, std::string_view name,
                   const ScoreOptions& options);

// How many syllables each of some words has when it is said.
using SyllableCounter = std::function<std::vector<size_t>(std::span<const std::string> words)>;

// Moves Score::lyrics, if there are any, onto the notes. Hyphens divide a word, and _ holds the
// syllable before it for one more note. If that leaves notes over, each word without hyphens takes
// a note for each syllable that `count` finds, and the first of them has its whole text.
// Lyrics also fit if they have a syllable for each note outside the file's melismas.
void set_lyrics(Score& score, const SyllableCounter& count);
// Whether set_lyrics() would call `count`, which may otherwise be empty.
bool needs_syllable_counter(const Score& score);

std::string pitch_name(double pitch);  // as "C#4", of the nearest note

}  // namespace linnet
