// The events of a Standard MIDI File that matter to a singer. Times are in ticks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::notation {

struct MidiNote {
  int64_t start = 0;
  std::optional<int64_t> end;  // none if it is never released
  uint8_t channel = 0;
  uint8_t key = 0;
};

struct MidiText {
  int64_t tick = 0;
  std::string_view bytes;  // in the file, whose encoding is unknown
};

struct MidiTempo {
  int64_t tick = 0;
  double tempo = 0;  // quarter notes a minute
};

struct MidiMetre {
  int64_t tick = 0;
  int beats = 4;  // in a bar
  int unit = 4;   // beats in a whole note
};

// Each list is in order of time.
struct MidiTrack {
  std::string name;
  std::vector<MidiNote> notes;
  std::vector<MidiText> lyrics;
  std::vector<MidiText> texts;
  std::vector<MidiTempo> tempos;
  std::vector<MidiMetre> metres;
  int64_t end = 0;
};

struct MidiFile {
  bool has_separate_tracks = false;  // format 2: they do not play together
  // If ticks divide SMPTE frames, no tempo applies, and this is for the default one.
  double ticks_per_beat = 0;
  bool has_frames = false;
  std::vector<MidiTrack> tracks;
};

// It may be inside a RIFF file.
MidiFile parse_midi(std::string_view bytes);

}  // namespace linnet::notation
