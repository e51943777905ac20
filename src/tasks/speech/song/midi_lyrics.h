// The words in a MIDI file, whose conventions differ from one program to the next.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tasks/speech/song/midi_file.h"
#include "tasks/speech/song/written_lyrics.h"

namespace linnet::notation {

struct MidiLyric {
  int64_t tick = 0;
  std::vector<Syllable> syllables;  // at least one
};

// For each track: its lyric events, or if the file has none, its karaoke text.
std::vector<std::vector<MidiLyric>> lyrics_by_track(const MidiFile& file);

// If the events hold whole lines, which say little of when each word is sung: a text for
// set_lyrics(). Otherwise nothing.
std::string lyrics_in_lines(std::span<const MidiLyric> lyrics);

// Puts each event on the note that starts nearest to it. `starts` are the notes' ticks.
void set_midi_lyrics(std::span<const MidiLyric> lyrics, std::span<const int64_t> starts,
                     double ticks_per_beat, std::span<Note> notes);

// Where the value nearest to `tick` is in `ticks`, which are in order and not empty.
size_t nearest_tick(std::span<const int64_t> ticks, int64_t tick);

}  // namespace linnet::notation
