// One line of melody from the parts, voices, repeats and verses of MusicXML.
#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tasks/speech/song/musicxml_file.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {
namespace {

using Role = Note::Role;

constexpr double kSlack = 1e-6;  // of rounding, in beats or seconds
// So many syllables in a row that a verse lacks are a refrain, which is written only once.
constexpr size_t kShortestRefrain = 4;

bool has_lyrics(const XmlNote& note) { return !note.lyrics.empty(); }
bool has_pitch(const XmlNote& note) { return note.pitch.has_value(); }

size_t default_part(const std::vector<XmlPart>& parts) {
  for (const auto is_wanted : {has_lyrics, has_pitch}) {
    for (size_t part = 0; part < parts.size(); ++part) {
      for (const XmlBar& bar : parts[part].bars) {
        if (std::ranges::any_of(bar.notes, is_wanted)) return part;
      }
    }
  }
  return 0;
}

// That with the most lyrics, or else the lowest in number, which is the highest on the page.
std::string main_voice(const XmlPart& part) {
  std::map<std::pair<size_t, std::string>, size_t> lyrics;  // so that 2 comes before 10
  for (const XmlBar& bar : part.bars) {
    for (const XmlNote& note : bar.notes) {
      lyrics[{note.voice.size(), note.voice}] += has_lyrics(note) ? 1 : 0;
    }
  }
  const auto most =
      std::ranges::max_element(lyrics, {}, [](const auto& entry) { return entry.second; });
  return most == lyrics.end() ? "" : most->first.second;
}

// In a bar where the main voice is silent, one with words stands in.
void keep_one_voice(XmlPart& part) {
  const std::string main = main_voice(part);
  for (XmlBar& bar : part.bars) {
    const auto worded = std::ranges::find_if(bar.notes, has_lyrics);
    const bool stands_in =
        worded != bar.notes.end() && std::ranges::count(bar.notes, main, &XmlNote::voice) == 0;
    const std::string voice = stands_in ? worded->voice : main;
    std::erase_if(bar.notes, [&](const XmlNote& note) { return note.voice != voice; });
    std::ranges::sort(bar.notes, {}, [](const XmlNote& note) {
      return std::tuple(note.start, !has_lyrics(note), note.pitch, -note.end);
    });
  }
}

// The numbers of its lines of lyrics, in order.
std::vector<int> verses_of(const XmlPart& part) {
  std::set<int> lines;
  for (const XmlBar& bar : part.bars) {
    for (const XmlNote& note : bar.notes) {
      for (const XmlLyric& lyric : note.lyrics) lines.insert(lyric.line);
    }
  }
  return {lines.begin(), lines.end()};
}

// `starts` are the bars' beats as written, so a jump also goes back to the tempo of that place.
TempoMap tempos_of(const XmlScore& score, const std::vector<double>& starts) {
  std::vector<TempoMap::Change> changes;
  for (size_t part = score.parts.size(); part-- > 0;) {  // so that the top one counts
    const std::vector<XmlBar>& bars = score.parts[part].bars;
    for (size_t bar = 0; bar < std::min(bars.size(), starts.size() - 1); ++bar) {
      for (const auto& [beat, tempo] : bars[bar].tempos) {
        changes.push_back({starts[bar] + beat, tempo});
      }
    }
  }
  return TempoMap(changes);
}

struct Played {
  Note note;
  const XmlNote* written = nullptr;
  size_t bar = 0;        // counted as they are played
  int line = 0;          // of the verse that is being sung
  bool is_tied = false;  // to the note before it
  const XmlLyric* lyric = nullptr;
};

const XmlLyric* own_lyric(const Played& played) {
  const std::vector<XmlLyric>& lyrics = played.written->lyrics;
  const auto found = std::ranges::find(lyrics, played.line, &XmlLyric::line);
  return found == lyrics.end() ? nullptr : &*found;
}

// `gap` lies between two of a verse's syllables, of which the first is `before`. It is a melisma,
// unless other verses' words there are meant for all.
void share_lyrics(std::span<Played> gap, const Played* before, const Played* after) {
  const XmlLyric* last = before == nullptr ? nullptr : before->lyric;
  const auto is_worded = [](const Played& played) { return has_lyrics(*played.written); };
  const bool is_refrain =
      std::cmp_greater_equal(std::ranges::count_if(gap, is_worded), kShortestRefrain);
  if (!is_refrain && last != nullptr && (last->word_goes_on || last->is_extended)) return;
  bool has_begun = false;
  for (Played& played : gap) {
    if (!is_worded(played)) continue;
    const bool shares_bar = (before != nullptr && before->bar == played.bar) ||
                            (after != nullptr && after->bar == played.bar);
    const bool is_bound = last != nullptr && (played.is_tied || played.written->is_slurred);
    has_begun |= !is_bound && (is_refrain || !shares_bar);
    if (has_begun) played.lyric = &played.written->lyrics.front();
  }
}

void choose_lyrics(std::span<Played> notes) {
  size_t gap = 0;
  for (size_t at = 0; at <= notes.size(); ++at) {
    if (at < notes.size()) notes[at].lyric = own_lyric(notes[at]);
    if (at < notes.size() && notes[at].lyric == nullptr) continue;
    share_lyrics(notes.subspan(gap, at - gap), gap > 0 ? &notes[gap - 1] : nullptr,
                 at < notes.size() ? &notes[at] : nullptr);
    gap = at + 1;
  }
}

// A tie gives way to a syllable, as it may be meant for other verses. Without any words, slurs
// show the melismas.
std::vector<Note> sung_notes(std::span<Played> notes, bool has_words) {
  std::vector<Note> sung;
  bool word_goes_on = false;
  for (Played& played : notes) {
    if (played.is_tied && played.lyric == nullptr) {
      sung.back().end = played.note.end;
      continue;
    }
    if (played.lyric != nullptr) {
      played.note.role = word_goes_on ? Role::kStartsSyllable : Role::kStartsWord;
      played.note.text = played.lyric->text;
      check_text(played.note);
      word_goes_on = played.lyric->word_goes_on;
    } else if (!has_words && !played.written->is_slurred) {
      played.note.role = Role::kStartsWord;
    }
    sung.push_back(std::move(played.note));
  }
  return sung;
}

class Melody {
 public:
  Melody(size_t part, std::span<const std::string> names) : part_(part), names_(names) {}

  std::span<Played> notes() { return notes_; }

  void add(Played next) {
    check_note_count(++count_);
    if (!next.written->pitch) {
      if (!has_lyrics(*next.written)) return;
      refuse("'{}' at {} is on a note without a pitch; give it one",
             excerpt(next.written->lyrics.front().text), next.note.place);
    }
    next.note.pitch = *next.written->pitch;
    if (!notes_.empty()) {
      Note& last = notes_.back().note;
      if (next.note.start < last.end - kSlack) {
        if (next.note.pitch != last.pitch) refuse_chord(last, next.note, part_, names_);
        if (next.note.start < last.start + kSlack) return;  // a unison
      }
      const bool touches = next.note.start < last.end + kSlack;
      if (touches) last.end = next.note.start;
      next.is_tied = touches && notes_.back().written->starts_tie && next.note.pitch == last.pitch;
    }
    notes_.push_back(std::move(next));
  }

 private:
  size_t part_;
  std::span<const std::string> names_;
  std::vector<Played> notes_;
  size_t count_ = 0;
};

}  // namespace

Line read_musicxml(std::string_view bytes, const ScoreOptions& options) {
  XmlScore score = parse_musicxml(bytes);
  if (score.parts.empty()) return {};
  std::vector<std::string> names;
  names.reserve(score.parts.size());
  for (const XmlPart& part : score.parts) names.push_back(part.name);
  const size_t chosen =
      options.part ? part_called(*options.part, names) : default_part(score.parts);
  XmlPart& part = score.parts[chosen];
  part.bars.resize(score.signs.size());
  keep_one_voice(part);
  const std::vector<int> verses = verses_of(part);
  check_verse(options, verses.size());

  std::vector<double> starts = {0};
  for (const XmlBar& bar : part.bars) starts.push_back(starts.back() + bar.length);
  const TempoMap tempos = tempos_of(score, starts);

  Line line;
  Melody melody(chosen, names);
  double& now = line.score.seconds;
  size_t count = 0;
  for (const auto& [bar, pass] : playing_order(score.signs)) {
    const double shift = now - tempos.seconds_at(starts[bar]);
    const size_t verse = std::min<size_t>(options.verse.value_or(pass), verses.size());
    for (const XmlNote& note : part.bars[bar].notes) {
      if (line.tempo == 0) line.tempo = tempos.tempo_at(starts[bar] + note.start + kSlack);
      melody.add({.note = {.start = shift + tempos.seconds_at(starts[bar] + note.start),
                           .end = shift + tempos.seconds_at(starts[bar] + note.end),
                           .place = score.signs[bar].place},
                  .written = &note,
                  .bar = count,
                  .line = verse == 0 ? 0 : verses[verse - 1]});
    }
    now = shift + tempos.seconds_at(starts[bar + 1]);
    ++count;
  }
  choose_lyrics(melody.notes());
  line.score.notes = sung_notes(melody.notes(), !verses.empty() || !options.lyrics);
  return line;
}

}  // namespace linnet::notation
