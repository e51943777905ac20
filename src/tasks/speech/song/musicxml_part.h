// The elements inside MusicXML's measures.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tasks/speech/song/musicxml_file.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {

std::string text_in(XmlDocument& document, pugi::xml_node element);  // trimmed

// Repeats and jumps. Some programs write how they are played, and some only what is printed.
class SignReader {
 public:
  void read_barline(pugi::xml_node barline, size_t bar, BarSigns& signs);
  void read_sound(pugi::xml_node sound, BarSigns& signs);
  void read_printed(XmlDocument& document, pugi::xml_node direction, size_t bar, bool is_at_start,
                    BarSigns& signs);
  void finish(std::vector<BarSigns>& bars) const;  // once all parts are read

 private:
  std::vector<size_t> late_repeats_;  // bars whose last barline starts a repeat
  std::set<size_t> coda_signs_;       // barlines, by the bar after them
};

// Reads one part's bars, in order.
class PartReader {
 public:
  PartReader(XmlDocument& document, SignReader& signs) : document_(&document), signs_(&signs) {}

  XmlBar read(pugi::xml_node music, size_t bar, BarSigns& signs);

 private:
  struct Voice {
    std::vector<XmlLyric> grace_lyrics;  // which wait for the main note
    std::set<int> slurs;                 // the numbers of those that are open
  };

  void read_attributes(pugi::xml_node attributes);
  void read_note(pugi::xml_node element, XmlBar& bar);
  void read_tempo(pugi::xml_node element, XmlBar& bar) const;
  std::vector<XmlLyric> lyrics_of(pugi::xml_node note);
  std::optional<double> pitch_of(pugi::xml_node note) const;
  double beats_of(pugi::xml_node element) const;
  double number_of(pugi::xml_node parent, const char* name, double low, double high,
                   std::optional<double> otherwise = {}) const;

  XmlDocument* document_;
  SignReader* signs_;
  double divisions_ = 1;
  double full_bar_ = 4;
  double transposition_ = 0;
  double now_ = 0;
  double last_start_ = 0;  // of the last note, which a chord's others share
  std::string last_voice_;
  std::map<std::string, Voice> voices_;
};

}  // namespace linnet::notation
