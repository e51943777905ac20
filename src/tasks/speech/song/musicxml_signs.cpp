#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/song/musicxml_part.h"
#include "tasks/speech/song/notation.h"

namespace linnet::notation {
namespace {

constexpr int kMaxPasses = 1000;

// Of "1", "1, 2" or "1.-3.".
std::vector<int> passes_in(std::string_view text) {
  constexpr size_t kLongest = 100;
  std::vector<int> passes;
  int number = 0;
  bool is_range = false;
  for (const char c : std::string(text.substr(0, kLongest)) + ' ') {
    if (c >= '0' && c <= '9') {
      number = std::min(10 * number + (c - '0'), kMaxPasses);
      continue;
    }
    if (number > 0) {
      while (is_range && !passes.empty() && passes.back() + 1 < number) {
        passes.push_back(passes.back() + 1);
      }
      if (passes.empty() || passes.back() < number) passes.push_back(number);
      number = 0;
      is_range = false;
    }
    is_range |= c == '-';
  }
  return passes;
}

std::string_view value_of(pugi::xml_node element, const char* attribute) {
  return trimmed(element.attribute(attribute).value());
}

}  // namespace

void SignReader::read_barline(pugi::xml_node barline, size_t bar, BarSigns& signs) {
  const bool is_left = value_of(barline, "location") == "left";
  const pugi::xml_node repeat = barline.child("repeat");
  if (value_of(repeat, "direction") == "forward") {
    if (value_of(barline, "location") == "right") {
      late_repeats_.push_back(bar);
    } else {
      signs.starts_repeat = true;
    }
  } else if (value_of(repeat, "direction") == "backward") {
    signs.ends_repeat = true;
    signs.repeats_after_jump |= value_of(repeat, "after-jump") == "yes";
    if (const std::optional<double> times = number_in(value_of(repeat, "times"))) {
      signs.times = static_cast<int>(std::clamp(*times, 1.0, 1e9));
    }
  }
  const pugi::xml_node ending = barline.child("ending");
  if (value_of(ending, "type") != "start") {
    signs.ends_ending |= !ending.empty();
  } else if (signs.ending.empty()) {
    signs.ending = passes_in(value_of(ending, "number"));
    if (signs.ending.empty()) signs.ending = passes_in(ending.child_value());
  }
  signs.has_segno |= is_left && !barline.child("segno").empty();
  if (!barline.child("coda").empty()) coda_signs_.insert(is_left ? bar : bar + 1);
}

void SignReader::read_sound(pugi::xml_node sound, BarSigns& signs) {
  const auto has = [&](const char* name) { return !sound.attribute(name).empty(); };
  signs.starts_repeat |= value_of(sound, "forward-repeat") == "yes";
  signs.da_capo |= value_of(sound, "dacapo") == "yes";
  signs.dal_segno |= has("dalsegno");
  signs.has_segno |= has("segno");
  signs.to_coda |= has("tocoda");
  signs.has_coda |= has("coda");
  signs.fine |= has("fine");
}

void SignReader::read_printed(XmlDocument& document, pugi::xml_node direction, size_t bar,
                              bool is_at_start, BarSigns& signs) {
  const pugi::xml_node sound = direction.child("sound");
  for (const char* name : {"dacapo", "dalsegno", "segno", "tocoda", "coda", "fine"}) {
    if (!sound.attribute(name).empty()) return;
  }
  std::string words;
  bool has_segno = false;
  bool has_coda = false;
  for (const pugi::xml_node type : direction.children("direction-type")) {
    for (const pugi::xml_node text : type.children("words")) words += text_in(document, text);
    has_segno |= !type.child("segno").empty();
    has_coda |= !type.child("coda").empty();
  }
  words = in_lower_case(words);
  std::erase(words, ' ');
  if (words.starts_with("d.c.") || words.starts_with("dacapo")) {
    signs.da_capo = true;
  } else if (words.starts_with("d.s.") || words.starts_with("dalsegno")) {
    signs.dal_segno = true;
  } else if (words == "fine" || words == "fine.") {
    signs.fine = true;
  } else if (words.starts_with("tocoda") || words == "alcoda") {
    signs.to_coda = true;
  } else if (has_coda || words == "coda") {
    coda_signs_.insert(is_at_start ? bar : bar + 1);
  } else if (has_segno) {
    signs.has_segno = true;
  }
}

void SignReader::finish(std::vector<BarSigns>& bars) const {
  for (const size_t bar : late_repeats_) {
    if (bar + 1 < bars.size()) bars[bar + 1].starts_repeat = true;
  }
  // The same sign marks where to leave for the coda, and then the coda.
  bool is_leaving = coda_signs_.size() > 1 && std::ranges::none_of(bars, &BarSigns::to_coda);
  for (const size_t bar : coda_signs_) {
    if (is_leaving && bar > 0) bars[bar - 1].to_coda = true;
    if (!is_leaving && bar < bars.size()) bars[bar].has_coda = true;
    is_leaving = false;
  }
}

}  // namespace linnet::notation
