#include "tasks/speech/song/musicxml_part.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/song/written_lyrics.h"

namespace linnet::notation {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNone = std::string_view::npos;
constexpr double kLargestNumber = 1e12;
constexpr size_t kMaxVerses = 100;
constexpr size_t kMaxVoiceBytes = 15;

bool has(pugi::xml_node element, const char* child) { return !element.child(child).empty(); }

bool has_type(pugi::xml_node parent, const char* child, const char* type) {
  return !parent.find_child_by_attribute(child, "type", type).empty();
}

// Of "120", "c. 120" or "120-132".
std::optional<double> first_number_in(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_of(kDigits), text.size()));
  return number_in(text.substr(0, text.find_first_not_of("0123456789.")));
}

// In quarter notes a minute.
std::optional<double> tempo_of_mark(pugi::xml_node metronome) {
  constexpr auto kUnits = std::to_array<std::string_view>(
      {"long", "breve", "whole", "half", "quarter", "eighth", "16th", "32nd", "64th"});
  const auto index =
      std::ranges::find(kUnits, trimmed(metronome.child_value("beat-unit"))) - kUnits.begin();
  const std::optional<double> rate = first_number_in(metronome.child_value("per-minute"));
  if (index == std::ssize(kUnits) || !rate) return std::nullopt;
  const auto dots = metronome.children("beat-unit-dot");
  const auto dot_count = static_cast<double>(std::distance(dots.begin(), dots.end()));
  return *rate * std::exp2(4 - static_cast<double>(index)) * (2 - std::exp2(-dot_count));
}

// Of "2" or "part1verse2".
std::optional<int> line_of(pugi::xml_node lyric) {
  const std::string_view name = trimmed(lyric.attribute("number").value());
  const std::optional<double> number = number_in(name.substr(name.find_last_not_of(kDigits) + 1));
  if (!number) return std::nullopt;
  return static_cast<int>(std::min(*number, 1e6));
}

// A verse's number is often typed before its first syllable, as in "2. 'Twas".
std::string_view without_verse_number(std::string_view text) {
  const size_t end = text.find_first_not_of(kDigits);
  if (end == 0 || end > 2 || (text[end] != '.' && text[end] != ')')) return text;
  return text.find_first_of(kDigits, end) == kNone ? text.substr(end + 1) : text;
}

}  // namespace

std::string text_in(XmlDocument& document, pugi::xml_node element) {
  std::u32string text;
  for (const pugi::xml_node child : element.children()) {
    if (child.type() != pugi::node_pcdata && child.type() != pugi::node_cdata) continue;
    if (std::string_view(child.value()).size() > Score::kMaxLyricsBytes) {
      document.reject(element, "this text is too long for a score");
    }
    document.for_each_character(child, [&](char32_t c, TextRange /*source*/) { text += c; });
  }
  return std::string(trimmed(to_utf8(text)));
}

XmlBar PartReader::read(pugi::xml_node music, size_t bar, BarSigns& signs) {
  XmlBar read;
  now_ = 0;
  last_start_ = 0;
  for (const pugi::xml_node element : music.children()) {
    const std::string_view name = element.name();
    if (name == "note") {
      read_note(element, read);
    } else if (name == "backup") {
      now_ = std::max(now_ - beats_of(element), 0.0);
    } else if (name == "forward") {
      now_ += beats_of(element);
    } else if (name == "attributes") {
      read_attributes(element);
    } else if (name == "barline") {
      signs_->read_barline(element, bar, signs);
    } else if (name == "sound") {
      read_tempo(element, read);
      signs_->read_sound(element, signs);
    } else if (name == "direction") {
      read_tempo(element, read);
      signs_->read_sound(element.child("sound"), signs);
      signs_->read_printed(*document_, element, bar, now_ == 0, signs);
    }
    read.length = std::max(read.length, now_);
  }
  if (read.length == 0) read.length = full_bar_;
  return read;
}

void PartReader::read_attributes(pugi::xml_node attributes) {
  divisions_ = number_of(attributes, "divisions", 1e-3, kLargestNumber, divisions_);
  const pugi::xml_node time = attributes.child("time");
  const std::optional<double> beats = number_in(time.child_value("beats"));
  const std::optional<double> unit = number_in(time.child_value("beat-type"));
  if (beats && unit && *beats > 0 && *beats < kLargestNumber && *unit >= 1) {
    full_bar_ = 4 * *beats / *unit;
  }
  if (const pugi::xml_node transpose = attributes.child("transpose")) {
    transposition_ = number_of(transpose, "chromatic", -127, 127, 0) +
                     12 * number_of(transpose, "octave-change", -10, 10, 0);
  }
}

void PartReader::read_note(pugi::xml_node element, XmlBar& bar) {
  const bool is_grace = has(element, "grace");
  const double length = is_grace ? 0 : beats_of(element);
  std::string_view voice_name = trimmed(element.child_value("voice"));
  if (!has(element, "chord")) {
    last_start_ = std::exchange(now_, now_ + length);
    if (voice_name.empty()) voice_name = trimmed(element.child_value("staff"));
    last_voice_ = voice_name.empty() ? "1" : voice_name.substr(0, kMaxVoiceBytes);
  }
  if (has(element, "rest") || has(element, "cue")) return;

  Voice& voice = voices_[last_voice_];
  XmlNote note = {.start = last_start_,
                  .end = last_start_ + length,
                  .pitch = pitch_of(element),
                  .voice = last_voice_,
                  .starts_tie = has_type(element, "tie", "start"),
                  .is_slurred = !voice.slurs.empty(),
                  .lyrics = lyrics_of(element)};
  for (const pugi::xml_node notations : element.children("notations")) {
    note.starts_tie |= has_type(notations, "tied", "start");
    for (const pugi::xml_node slur : notations.children("slur")) {
      const std::string_view type = slur.attribute("type").value();
      if (type == "start" && !is_grace) voice.slurs.insert(slur.attribute("number").as_int(1));
      if (type == "stop") voice.slurs.erase(slur.attribute("number").as_int(1));
    }
  }
  if (note.lyrics.empty()) note.lyrics = std::move(voice.grace_lyrics);
  voice.grace_lyrics.clear();
  if (length == 0) {
    voice.grace_lyrics = std::move(note.lyrics);
    return;
  }
  bar.length = std::max(bar.length, note.end);
  bar.notes.push_back(std::move(note));
}

// `element` is a <direction> or a <sound>.
void PartReader::read_tempo(pugi::xml_node element, XmlBar& bar) const {
  const bool is_sound = std::string_view(element.name()) == "sound";
  const pugi::xml_node sound = is_sound ? element : element.child("sound");
  std::optional<double> tempo;
  if (const pugi::xml_attribute played = sound.attribute("tempo")) {
    tempo = number_in(played.value());
    if (!tempo || *tempo < 0) document_->reject(sound, "the tempo is not a number above 0");
  }
  for (const pugi::xml_node type : element.children("direction-type")) {
    if (tempo.value_or(0) == 0) tempo = tempo_of_mark(type.child("metronome"));
  }
  if (!tempo || *tempo == 0) return;
  if (*tempo < 1 / kLargestNumber || *tempo > kLargestNumber) {
    document_->reject(element, "this tempo cannot be played");
  }
  const bool offset_sounds = element.child("offset").attribute("sound").as_bool();
  const pugi::xml_node moved = offset_sounds && !has(sound, "offset") ? element : sound;
  const double offset = number_of(moved, "offset", -kLargestNumber, kLargestNumber, 0);
  bar.tempos.push_back({now_ + offset / divisions_, *tempo});
}

std::vector<XmlLyric> PartReader::lyrics_of(pugi::xml_node note) {
  std::vector<XmlLyric> lyrics;
  int line = 0;
  for (const pugi::xml_node element : note.children("lyric")) {
    if (lyrics.size() == kMaxVerses) {
      document_->reject(element, fmt::format("a note has over {} verses, the limit", kMaxVerses));
    }
    const int stated = line_of(element).value_or(line + 1);
    line = stated == line && !lyrics.empty() ? line + 1 : stated;
    std::string text;
    std::string_view syllabic;
    for (const pugi::xml_node child : element.children()) {
      const std::string_view name = child.name();
      if (name == "text") text += text_in(*document_, child);
      if (name == "elision") text += ' ';
      if (name == "syllabic") syllabic = trimmed(child.child_value());
    }
    const bool word_goes_on = syllabic == "begin" || syllabic == "middle" || text.ends_with('-');
    const bool is_extended = has(element, "extend") || text.ends_with('_');
    std::ranges::replace(text, '_', ' ');  // which some programs write for an elision
    text = joined_text(split_lyrics(without_verse_number(text)));
    if (!text.empty()) lyrics.push_back({line, std::move(text), word_goes_on, is_extended});
  }
  return lyrics;
}

std::optional<double> PartReader::pitch_of(pugi::xml_node note) const {
  if (has(note, "unpitched")) return std::nullopt;
  const pugi::xml_node pitch = note.child("pitch");
  if (pitch.empty()) document_->reject(note, "this note has neither a <pitch> nor a <rest>");
  const std::string_view letter = trimmed(pitch.child_value("step"));
  const std::optional<int> step = letter.size() == 1 ? semitones_above_c(letter[0]) : std::nullopt;
  if (!step) document_->reject(pitch, "a pitch needs a <step> from A to G");
  return *step + number_of(pitch, "alter", -12, 12, 0) +
         12 * (number_of(pitch, "octave", -1, 10) + 1) + transposition_;
}

double PartReader::beats_of(pugi::xml_node element) const {
  return number_of(element, "duration", 0, kLargestNumber) / divisions_;
}

double PartReader::number_of(pugi::xml_node parent, const char* name, double low, double high,
                             std::optional<double> otherwise) const {
  const pugi::xml_node child = parent.child(name);
  if (child.empty()) {
    if (otherwise) return *otherwise;
    document_->reject(parent, fmt::format("this <{}> has no <{}>", parent.name(), name));
  }
  const std::optional<double> number = number_in(child.child_value());
  if (!number || *number < low || *number > high) {
    document_->reject(child, fmt::format("<{}> is '{}', and not a number from {:g} to {:g}", name,
                                         excerpt(child.child_value()), low, high));
  }
  return *number;
}

}  // namespace linnet::notation
