#include "tasks/speech/song/midi_file.h"

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/song/tempo_map.h"

namespace linnet::notation {
namespace {

constexpr size_t kMaxEvents = 2'000'000;
constexpr size_t kMaxNameBytes = 200;

constexpr uint8_t kNoteOff = 0x80;
constexpr uint8_t kNoteOn = 0x90;
constexpr uint8_t kProgramChange = 0xC0;
constexpr uint8_t kChannelPressure = 0xD0;
constexpr uint8_t kSystemExclusive = 0xF0;
constexpr uint8_t kEscape = 0xF7;
constexpr uint8_t kMeta = 0xFF;

constexpr uint8_t kText = 0x01;
constexpr uint8_t kTrackName = 0x03;
constexpr uint8_t kLyric = 0x05;
constexpr uint8_t kEndOfTrack = 0x2F;
constexpr uint8_t kSetTempo = 0x51;
constexpr uint8_t kTimeSignature = 0x58;

class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  std::string_view take(size_t count) {
    if (count > rest_.size()) refuse("the MIDI data is cut short; download or export it again");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint8_t byte() { return static_cast<uint8_t>(take(1).front()); }

  uint32_t big_endian(size_t count) {
    uint32_t number = 0;
    for (size_t i = 0; i < count; ++i) number = number << 8 | byte();
    return number;
  }

  uint32_t little_endian() {
    uint32_t number = 0;
    for (int shift = 0; shift < 32; shift += 8) number |= uint32_t{byte()} << shift;
    return number;
  }

  uint32_t variable_length() {
    uint32_t number = 0;
    for (int i = 0; i < 4; ++i) {
      const uint8_t next = byte();
      number = number << 7 | (next & 0x7F);
      if (next < 0x80) return number;
    }
    refuse("the MIDI data is damaged: a number has over four bytes");
  }

 private:
  std::string_view rest_;
};

struct KeyEvent {
  int64_t tick = 0;
  uint8_t channel = 0;
  uint8_t key = 0;
  bool is_press = false;
};

// A release ends the oldest note of its key. If the key has too few releases it ends the newest, so
// that one lost release does not lengthen every later note.
std::vector<MidiNote> paired(const std::vector<KeyEvent>& events) {
  struct Key {
    int64_t unreleased = 0;
    std::list<size_t> sounding;
  };
  std::map<std::pair<uint8_t, uint8_t>, Key> keys;
  for (const KeyEvent& event : events) {
    int64_t& unreleased = keys[{event.channel, event.key}].unreleased;
    unreleased = std::max<int64_t>(unreleased + (event.is_press ? 1 : -1), 0);
  }
  std::vector<MidiNote> notes;
  for (const KeyEvent& event : events) {
    auto& [unreleased, sounding] = keys[{event.channel, event.key}];
    if (event.is_press) {
      sounding.push_back(notes.size());
      notes.push_back({.start = event.tick, .channel = event.channel, .key = event.key});
    } else if (!sounding.empty()) {
      const bool ends_newest = unreleased > 0 && notes[sounding.back()].start < event.tick;
      const auto ended = ends_newest ? --sounding.end() : sounding.begin();
      notes[*ended].end = event.tick;
      sounding.erase(ended);
    }
  }
  std::erase_if(notes, [](const MidiNote& note) { return note.end == note.start; });
  return notes;
}

void add_meta_event(MidiTrack& track, uint8_t type, std::string_view data) {
  if (type == kText) track.texts.push_back({track.end, data});
  if (type == kLyric) track.lyrics.push_back({track.end, data});
  if (type == kTrackName && track.name.empty()) {
    const std::string_view name = trimmed(data.substr(0, std::min(data.find('\0'), kMaxNameBytes)));
    track.name = is_utf8(name) ? std::string(name) : from_windows_1252(name);
  }
  if (type == kSetTempo) {
    const uint32_t microseconds = data.size() < 3 ? 0 : Bytes(data).big_endian(3);
    if (microseconds == 0) refuse("the MIDI data is damaged: a tempo gives its beats no length");
    track.tempos.push_back({track.end, 60e6 / microseconds});
  }
  if (type == kTimeSignature && data.size() >= 2) {
    Bytes fields(data);
    const int beats = fields.byte();
    const int power = fields.byte();
    if (beats > 0 && power < 8) track.metres.push_back({track.end, beats, 1 << power});
  }
}

uint8_t checked_data(uint8_t byte) {
  if (byte >= 0x80) refuse("the MIDI data is damaged: 0x{:02X} is out of place", byte);
  return byte;
}

// `events` counts those of the whole file.
MidiTrack parse_track(Bytes bytes, size_t& events) {
  MidiTrack track;
  std::vector<KeyEvent> keys;
  uint8_t status = 0;  // the standard has meta events cancel it, but some files run on past them
  while (!bytes.empty()) {
    if (++events > kMaxEvents) refuse("the file has over {} events, the limit", kMaxEvents);
    track.end += bytes.variable_length();
    uint8_t first = bytes.byte();
    if (first == kMeta) {
      const uint8_t type = bytes.byte();
      if (type == kEndOfTrack) break;
      add_meta_event(track, type, bytes.take(bytes.variable_length()));
      continue;
    }
    if (first == kSystemExclusive || first == kEscape) {
      bytes.take(bytes.variable_length());
      continue;
    }
    if (first >= kNoteOff && first < kSystemExclusive) status = std::exchange(first, bytes.byte());
    checked_data(first);
    if (status == 0) refuse("the MIDI data is damaged: an event has no status");
    const int kind = status & 0xF0;
    if (kind == kProgramChange || kind == kChannelPressure) continue;
    const uint8_t second = checked_data(bytes.byte());
    if (kind != kNoteOn && kind != kNoteOff) continue;
    keys.push_back(
        {track.end, static_cast<uint8_t>(status & 0x0F), first, kind == kNoteOn && second > 0});
  }
  track.notes = paired(keys);
  return track;
}

std::string_view data_of_riff(Bytes bytes) {
  bytes.take(12);
  while (true) {
    const std::string_view name = bytes.take(4);
    const std::string_view data = bytes.take(bytes.little_endian());
    if (name == "data") return data;
    bytes.take(data.size() % 2);
  }
}

void set_division(MidiFile& file, uint32_t division) {
  file.has_frames = division >= 0x8000;
  file.ticks_per_beat = division;
  if (file.has_frames) {
    const uint32_t frames = 256 - (division >> 8);
    const double rate = frames == 29 ? 30'000 / 1001.0 : frames;
    file.ticks_per_beat = rate * (division & 0xFF) * 60 / TempoMap::kDefaultTempo;
  }
  if (file.ticks_per_beat == 0) refuse("the MIDI header is damaged: it gives ticks no length");
}

}  // namespace

MidiFile parse_midi(std::string_view bytes) {
  Bytes chunks(bytes.starts_with("RIFF") ? data_of_riff(Bytes(bytes)) : bytes);
  if (chunks.take(4) != "MThd") refuse("it has no MIDI header");
  Bytes header(chunks.take(chunks.big_endian(4)));
  const uint32_t format = header.big_endian(2);
  if (format > 2) refuse("its MIDI format is {}, and only 0, 1 and 2 exist", format);
  const size_t tracks = header.big_endian(2);
  MidiFile file = {.has_separate_tracks = format == 2};
  set_division(file, header.big_endian(2));
  size_t events = 0;
  while (file.tracks.size() < tracks) {
    try {
      const std::string_view name = chunks.take(4);
      const Bytes data(chunks.take(chunks.big_endian(4)));
      if (name == "MTrk") file.tracks.push_back(parse_track(data, events));
    } catch (const Error& error) {
      throw error.within(fmt::format("track {} of {}", file.tracks.size() + 1, tracks));
    }
  }
  return file;
}

}  // namespace linnet::notation
