#include "tasks/speech/song/midi_lyrics.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {
namespace {

using Role = Note::Role;

// Karaoke files mark new lines and pages with these.
constexpr std::string_view kBreaks = "\r\n/\\<>";

// What is written between two events' syllables.
struct Joint {
  bool has_hyphen = false;
  bool has_space = false;
  bool has_break = false;

  void add(std::string_view marks) {
    has_hyphen |= marks.find('-') != std::string_view::npos;
    has_space |= marks.find_first_of(" \t") != std::string_view::npos;
    has_break |= marks.find_first_of(kBreaks) != std::string_view::npos;
  }
};

bool is_header(std::string_view text) {
  return text.starts_with('@') || text.starts_with("{@") || text.starts_with("{#");
}

bool is_karaoke_mark(const MidiText& text) {
  return text.bytes.starts_with('@') || text.bytes.starts_with('/') || text.bytes.starts_with('\\');
}

bool is_melisma_mark(std::string_view text) {
  return !text.empty() && text.find_first_not_of("-+_") == std::string_view::npos;
}

bool has_words(const MidiLyric& lyric) { return lyric.syllables.front().role != Role::kHolds; }

// `joints` has the one before each lyric. Where spaces end words, syllables with nothing between
// them are of one word. Elsewhere only a hyphen makes them so.
void join_words(std::vector<MidiLyric>& lyrics, const std::vector<Joint>& joints) {
  size_t spaced = 0;
  size_t bare = 0;
  for (size_t at = 0; at < lyrics.size(); ++at) {
    if (!has_words(lyrics[at]) || joints[at].has_hyphen || joints[at].has_break) continue;
    if (at > 0) ++(joints[at].has_space ? spaced : bare);
  }
  const bool has_hyphens = std::ranges::any_of(joints, &Joint::has_hyphen);
  // Some stray spaces may stand among hyphens. The last joint is after the last lyric.
  const bool spaces_end_words =
      has_hyphens ? spaced > bare
                  : spaced > 0 || joints.front().has_space || joints.back().has_space;
  bool is_first = true;
  for (size_t at = 0; at < lyrics.size(); ++at) {
    if (!has_words(lyrics[at]) || std::exchange(is_first, false)) continue;
    const Joint& joint = joints[at];
    if (joint.has_hyphen || (spaces_end_words && !joint.has_space && !joint.has_break)) {
      lyrics[at].syllables.front().role = Role::kStartsSyllable;
    }
  }
}

// A file does not name its encoding. In the languages of Windows-1252, most letters are ASCII.
void check_western(const std::vector<MidiText>& events) {
  constexpr size_t kEnoughToJudge = 8;
  size_t ascii = 0;
  size_t others = 0;
  for (const MidiText& event : events) {
    for (const uint8_t byte : event.bytes) {
      if (byte >= 'A') ++(byte < 0x80 ? ascii : others);
    }
  }
  if (others < kEnoughToJudge || others <= ascii) return;
  refuse("its lyrics are in neither UTF-8 nor Windows-1252; save them as UTF-8, or give lyrics");
}

std::vector<MidiLyric> lyrics_of(const std::vector<MidiText>& events, size_t& total_bytes) {
  constexpr std::string_view kMarks = " \t-_\r\n/\\<>";
  const bool are_utf8 = std::ranges::all_of(events, is_utf8, &MidiText::bytes);
  if (!are_utf8) check_western(events);
  std::vector<MidiLyric> lyrics;
  std::vector<Joint> joints;
  Joint joint;
  for (const MidiText& event : events) {
    total_bytes += event.bytes.size();
    if (total_bytes > Score::kMaxLyricsBytes || lyrics.size() > Score::kMaxNotes) {
      refuse("its lyrics are too long for a song");
    }
    const std::string_view bytes = event.bytes.substr(0, event.bytes.find('\0'));
    const std::string decoded = are_utf8 ? std::string(bytes) : from_windows_1252(bytes);
    const std::string_view text = decoded;
    if (is_header(text)) continue;
    if (is_melisma_mark(trimmed(text))) {
      lyrics.push_back({event.tick, {Syllable()}});
      joints.emplace_back();
      if (trimmed(text).size() < text.size()) joint.add(" ");
      continue;
    }
    const size_t first = std::min(text.find_first_not_of(kMarks), text.size());
    const size_t end = std::max(text.find_last_not_of(kMarks) + 1, first);
    std::vector<Syllable> syllables = split_lyrics(text.substr(first, end - first));
    if (syllables.empty()) {
      joint.add(text);
      continue;
    }
    joint.add(text.substr(0, first));
    lyrics.push_back({event.tick, std::move(syllables)});
    joints.push_back(std::exchange(joint, {}));
    joint.add(text.substr(end));
  }
  joints.push_back(joint);
  if (std::ranges::none_of(lyrics, has_words)) return {};
  join_words(lyrics, joints);
  return lyrics;
}

// By how many ticks the events usually follow their notes. Karaoke shows words a little early.
int64_t usual_delay(std::span<const MidiLyric> lyrics, std::span<const int64_t> starts) {
  std::vector<int64_t> delays;
  for (const MidiLyric& lyric : lyrics) {
    delays.push_back(lyric.tick - starts[nearest_tick(starts, lyric.tick)]);
  }
  std::ranges::sort(delays, {}, [](int64_t delay) { return std::abs(delay); });
  return delays[(delays.size() - 1) / 2];
}

// The note of each lyric.
std::vector<size_t> notes_of(std::span<const MidiLyric> lyrics, std::span<const int64_t> starts,
                             double ticks_per_beat, std::span<const Note> notes) {
  const auto limit = static_cast<int64_t>(ticks_per_beat / 2);
  const int64_t delay = std::clamp(usual_delay(lyrics, starts), -limit, limit);
  std::vector<size_t> chosen;
  for (const MidiLyric& lyric : lyrics) {
    if (lyrics.size() == starts.size()) {
      chosen.push_back(chosen.size());
      continue;
    }
    const size_t nearest = nearest_tick(starts, lyric.tick - delay);
    const size_t note = chosen.empty() ? nearest : std::max(nearest, chosen.back() + 1);
    const int64_t reach = note == nearest ? 2 * limit : limit / 2;
    if (note >= starts.size() || std::abs(lyric.tick - delay - starts[note]) > reach) {
      refuse(
          "the lyrics have {} syllables for {} notes: syllable {}, '{}', near {}, is the first "
          "without a note; choose another part, or give lyrics",
          lyrics.size(), notes.size(), chosen.size() + 1,
          has_words(lyric) ? excerpt(joined_text(lyric.syllables)) : "_", notes[nearest].place);
    }
    chosen.push_back(note);
  }
  return chosen;
}

}  // namespace

std::vector<std::vector<MidiLyric>> lyrics_by_track(const MidiFile& file) {
  std::vector<std::vector<MidiLyric>> tracks;
  size_t bytes = 0;
  bool has_lyrics = false;
  bool is_karaoke = false;
  for (const MidiTrack& track : file.tracks) {
    tracks.push_back(lyrics_of(track.lyrics, bytes));
    has_lyrics |= !tracks.back().empty();
    is_karaoke |= std::ranges::any_of(track.texts, is_karaoke_mark);
  }
  if (has_lyrics || !is_karaoke) return tracks;
  // The other tracks' texts are remarks.
  size_t longest = 0;
  for (size_t track = 0; track < tracks.size(); ++track) {
    tracks[track] = lyrics_of(file.tracks[track].texts, bytes);
    if (tracks[track].size() > tracks[longest].size()) longest = track;
  }
  for (size_t track = 0; track < tracks.size(); ++track) {
    if (track != longest) tracks[track].clear();
  }
  return tracks;
}

std::string lyrics_in_lines(std::span<const MidiLyric> lyrics) {
  const size_t lines = std::ranges::count_if(lyrics, [](const MidiLyric& lyric) {
    return std::ranges::count(lyric.syllables, Role::kStartsWord, &Syllable::role) > 1;
  });
  std::string text;
  if (2 * lines <= lyrics.size()) return text;
  for (const MidiLyric& lyric : lyrics) {
    for (const Syllable& syllable : lyric.syllables) {
      const bool goes_on = syllable.role == Role::kStartsSyllable;
      text += goes_on ? '-' : ' ';
      std::string written = syllable.role == Role::kHolds ? "_" : syllable.text;
      if (syllable.elisions > 0) std::ranges::replace(written, ' ', '~');
      text += written;
    }
  }
  return text;
}

void set_midi_lyrics(std::span<const MidiLyric> lyrics, std::span<const int64_t> starts,
                     double ticks_per_beat, std::span<Note> notes) {
  if (lyrics.empty() || notes.empty()) return;
  const std::vector<size_t> chosen = notes_of(lyrics, starts, ticks_per_beat, notes);
  for (size_t at = 0; at < lyrics.size(); ++at) {
    // An event's further syllables take the notes before the next event, and the last takes all.
    const size_t end = at + 1 < chosen.size() ? chosen[at + 1] : notes.size();
    std::span<const Syllable> rest = lyrics[at].syllables;
    for (size_t note = chosen[at]; note < end && !rest.empty(); ++note) {
      const size_t taken = note + 1 == end ? rest.size() : 1;
      notes[note].text = joined_text(rest.first(taken));
      const auto sung = std::ranges::find_if(
          rest, [](const Syllable& syllable) { return syllable.role != Role::kHolds; });
      notes[note].role = notes[note].text.empty() ? Role::kHolds : sung->role;
      rest = rest.subspan(taken);
    }
  }
}

size_t nearest_tick(std::span<const int64_t> ticks, int64_t tick) {
  const auto after = static_cast<size_t>(std::ranges::lower_bound(ticks, tick) - ticks.begin());
  if (after == 0) return 0;
  const bool is_before = after == ticks.size() || tick - ticks[after - 1] < ticks[after] - tick;
  return is_before ? after - 1 : after;
}

}  // namespace linnet::notation
