// What MusicXML says of pitch, time and words. Times are in quarter notes from the start of a bar.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/song/repeats.h"
#include "tasks/speech/song/tempo_map.h"

namespace linnet::notation {

struct XmlLyric {
  int line = 1;  // as the file numbers its verses
  std::string text;
  bool word_goes_on = false;
  bool is_extended = false;
};

struct XmlNote {
  double start = 0;
  double end = 0;
  std::optional<double> pitch;  // as it sounds; none if it is spoken or struck
  std::string voice;
  bool starts_tie = false;
  bool is_slurred = false;  // from the note before it
  std::vector<XmlLyric> lyrics;
};

struct XmlBar {
  double length = 0;
  std::vector<XmlNote> notes;  // without rests, cues and grace notes
  std::vector<TempoMap::Change> tempos;
};

struct XmlPart {
  std::string name;
  std::vector<XmlBar> bars;
};

struct XmlScore {
  std::vector<XmlPart> parts;
  std::vector<BarSigns> signs;  // of all parts; as many as the longest has bars
};

// Plain or compressed, and by parts or by time.
XmlScore parse_musicxml(std::string_view bytes);

}  // namespace linnet::notation
