#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace linnet::notation {

// What a bar says of the order of playing.
struct BarSigns {
  std::string place;

  // At its start.
  bool starts_repeat = false;
  std::vector<int> ending;  // the passes of an ending that starts here
  bool has_segno = false;
  bool has_coda = false;

  // At its end.
  bool ends_repeat = false;
  std::optional<int> times;  // in all
  bool repeats_after_jump = false;
  bool ends_ending = false;
  bool da_capo = false;
  bool dal_segno = false;
  bool to_coda = false;
  bool fine = false;
};

struct PlayedBar {
  size_t bar = 0;
  int pass = 1;  // through its music, which chooses the verse
};

std::vector<PlayedBar> playing_order(const std::vector<BarSigns>& bars);

}  // namespace linnet::notation
