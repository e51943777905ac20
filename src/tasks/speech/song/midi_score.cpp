// One line of melody from the tracks of a MIDI file.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tasks/speech/song/midi_file.h"
#include "tasks/speech/song/midi_lyrics.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/song/tempo_map.h"

namespace linnet::notation {
namespace {

constexpr uint8_t kDrumChannel = 9;
constexpr double kChordSeconds = 0.03;  // a player's fingers do not land together

using Lyrics = std::vector<MidiLyric>;

struct Part {
  size_t track = 0;
  uint8_t channel = 0;
  std::vector<MidiNote> notes;
};

struct Parts {
  std::vector<Part> parts;
  std::vector<std::string> names;
};

Parts parts_of(const MidiFile& file) {
  Parts all;
  for (size_t track = 0; track < file.tracks.size(); ++track) {
    std::map<uint8_t, std::vector<MidiNote>> channels;
    for (const MidiNote& note : file.tracks[track].notes) channels[note.channel].push_back(note);
    for (auto& [channel, notes] : channels) {
      std::string name = file.tracks[track].name;
      if (channels.size() > 1) {
        name += fmt::format("{}channel {}", name.empty() ? "" : " ", channel + 1);
      }
      all.names.push_back(std::move(name));
      all.parts.push_back({track, channel, std::move(notes)});
    }
  }
  return all;
}

// Larger as more lyrics come with a note, and as the notes are nearer to the syllables in number.
double agreement(const Part& part, std::span<const int64_t> lyric_ticks, size_t syllables,
                 double ticks_per_beat) {
  std::map<size_t, double> nearness;  // by lyric
  for (const MidiNote& note : part.notes) {
    const size_t lyric = nearest_tick(lyric_ticks, note.start);
    const double beats = static_cast<double>(note.start - lyric_ticks[lyric]) / ticks_per_beat;
    nearness[lyric] = std::max(nearness[lyric], 1 - 2 * std::abs(beats));
  }
  double sum = 0;
  for (const auto& [lyric, near] : nearness) sum += near;
  const auto [fewer, more] = std::minmax({part.notes.size(), syllables});
  return sum * static_cast<double>(fewer) / static_cast<double>(more);
}

// That which the first lyrics belong to: in their own track, if it has any to sing.
size_t default_part(const MidiFile& file, const std::vector<Part>& parts,
                    const std::vector<Lyrics>& lyrics) {
  std::vector<size_t> candidates;
  for (size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].channel != kDrumChannel) candidates.push_back(part);
  }
  if (candidates.empty()) {
    refuse("its only notes are on channel 10, which is for drums; choose the part to sing them");
  }
  const auto words = std::ranges::find_if_not(lyrics, [](const Lyrics& l) { return l.empty(); });
  if (words == lyrics.end()) return candidates.front();
  const auto is_elsewhere = [&](size_t part) { return &lyrics[parts[part].track] != &*words; };
  if (!std::ranges::all_of(candidates, is_elsewhere)) std::erase_if(candidates, is_elsewhere);
  std::vector<int64_t> ticks;
  size_t syllables = 0;
  for (const MidiLyric& lyric : *words) {
    ticks.push_back(lyric.tick);
    syllables += lyric.syllables.size();
  }
  size_t best = 0;
  double most = -1;
  for (const size_t part : candidates) {
    const double share = agreement(parts[part], ticks, syllables, file.ticks_per_beat);
    if (share <= most) continue;
    best = part;
    most = share;
  }
  return best;
}

std::span<const MidiLyric> lyrics_for(const MidiFile& file, const Part& part,
                                      const std::vector<Lyrics>& lyrics) {
  if (!lyrics[part.track].empty() || file.has_separate_tracks) return lyrics[part.track];
  const auto first = std::ranges::find_if_not(lyrics, [](const Lyrics& l) { return l.empty(); });
  return first == lyrics.end() ? std::span<const MidiLyric>() : *first;
}

// Tells the time and the bar of a tick, for tracks that play together.
class Timeline {
 public:
  Timeline(const MidiFile& file, std::span<const MidiTrack> tracks)
      : ticks_per_beat_(file.ticks_per_beat),
        has_frames_(file.has_frames),
        tempos_(changes_in(tracks)) {
    std::map<int64_t, MidiMetre> metres;
    for (const MidiTrack& track : tracks) {
      for (const MidiMetre& metre : track.metres) metres[metre.tick] = metre;
    }
    for (const auto& [tick, metre] : metres) {
      const Section& last = sections_.back();
      const double bars = std::ceil(counts_since(last.metre, tick) / last.metre.beats - 1e-9);
      sections_.push_back({metre, last.first_bar + bars});
    }
  }

  double seconds_at(int64_t tick) const {
    return has_frames_ ? beat_at(tick) * 60 / TempoMap::kDefaultTempo
                       : tempos_.seconds_at(beat_at(tick));
  }

  double tempo_at(int64_t tick) const { return tempos_.tempo_at(beat_at(tick)); }

  std::string place_of(int64_t tick) const {
    if (has_frames_) return fmt::format("{:.2f} s", seconds_at(tick));
    const auto start_of = [](const Section& section) { return section.metre.tick; };
    const auto& [metre, first_bar] = *(std::ranges::upper_bound(sections_, tick, {}, start_of) - 1);
    const double counts = std::round(100 * counts_since(metre, tick)) / 100;
    return fmt::format("bar {:.0f}, beat {:.5g}", first_bar + std::floor(counts / metre.beats),
                       1 + std::fmod(counts, metre.beats));
  }

 private:
  struct Section {
    MidiMetre metre;
    double first_bar = 1;
  };

  double beat_at(int64_t tick) const { return static_cast<double>(tick) / ticks_per_beat_; }

  double counts_since(const MidiMetre& metre, int64_t tick) const {
    return beat_at(tick - metre.tick) * metre.unit / 4;
  }

  std::vector<TempoMap::Change> changes_in(std::span<const MidiTrack> tracks) const {
    std::vector<TempoMap::Change> changes;
    for (const MidiTrack& track : tracks) {
      for (const auto& [tick, tempo] : track.tempos) changes.push_back({beat_at(tick), tempo});
    }
    return changes;
  }

  double ticks_per_beat_;
  bool has_frames_;
  TempoMap tempos_;
  std::vector<Section> sections_ = std::vector<Section>(1);
};

// Other tracks count for their notes alone, as a conductor's track may end long after the music.
int64_t end_of(const MidiTrack& own, std::span<const MidiTrack> together) {
  int64_t end = own.end;
  for (const MidiTrack& track : together) {
    for (const MidiNote& note : track.notes) end = std::max(end, note.end.value_or(0));
  }
  return end;
}

// Lyrics that are replaced only hint at the part and the melismas, so a fault in them is no error.
void use_own_lyrics(const ScoreOptions& options, const std::function<void()>& use) {
  try {
    use();
  } catch (const Error&) {
    if (!options.lyrics) throw;
  }
}

}  // namespace

Line read_midi(std::string_view bytes, const ScoreOptions& options) {
  const MidiFile file = parse_midi(bytes);
  const auto [parts, names] = parts_of(file);
  if (parts.empty()) return {};
  check_verse(options, 1);
  std::vector<Lyrics> lyrics(file.tracks.size());
  use_own_lyrics(options, [&] { lyrics = lyrics_by_track(file); });
  const size_t chosen =
      options.part ? part_called(*options.part, names) : default_part(file, parts, lyrics);
  const Part& part = parts[chosen];
  check_note_count(part.notes.size());
  const MidiTrack& track = file.tracks[part.track];
  const std::span<const MidiTrack> together =
      file.has_separate_tracks ? std::span(&track, 1) : std::span(file.tracks);
  const Timeline timeline(file, together);

  Line line = {.tempo = timeline.tempo_at(part.notes.front().start)};
  std::vector<Note>& notes = line.score.notes;
  std::vector<int64_t> starts;
  const auto beat = static_cast<int64_t>(std::ceil(file.ticks_per_beat));
  for (const MidiNote& played : part.notes) {
    const int64_t unreleased_end = track.end > played.start ? track.end : played.start + beat;
    Note note = {.start = timeline.seconds_at(played.start),
                 .end = timeline.seconds_at(played.end.value_or(unreleased_end)),
                 .pitch = static_cast<double>(played.key),
                 .place = timeline.place_of(played.start)};
    if (!notes.empty()) {
      Note& last = notes.back();
      const double gap = note.start - last.start;
      if (gap < kChordSeconds && last.end - note.start > gap) {
        if (note.pitch != last.pitch) refuse_chord(last, note, chosen, names);
        last.end = std::max(last.end, note.end);
        continue;
      }
      last.end = std::min(last.end, note.start);
    }
    notes.push_back(std::move(note));
    starts.push_back(played.start);
  }
  line.score.seconds = timeline.seconds_at(end_of(track, together));

  const std::span<const MidiLyric> words = lyrics_for(file, part, lyrics);
  line.score.lyrics = lyrics_in_lines(words);
  if (line.score.lyrics.empty()) {
    use_own_lyrics(options, [&] { set_midi_lyrics(words, starts, file.ticks_per_beat, notes); });
  }
  return line;
}

}  // namespace linnet::notation
