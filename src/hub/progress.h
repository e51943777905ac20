#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace linnet {

// A line on stderr that is drawn again and again: a label and, if the share done is known, a bar.
bool can_draw_bar();
void draw_bar(std::string label, std::optional<double> share);
void erase_bar();

// Shows a download on stderr: a bar on a terminal, one plain line elsewhere. Small files come too
// quickly to be worth either.
class Progress {
 public:
  Progress(const std::string& name, uint64_t done, uint64_t total, bool enabled);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(uint64_t bytes);

 private:
  using Clock = std::chrono::steady_clock;

  void draw();

  uint64_t first_;
  uint64_t done_;
  uint64_t total_;
  bool has_bar_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace linnet
