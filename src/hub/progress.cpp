#include "hub/progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/log.h"
#include "base/os/file.h"
#include "base/os/terminal.h"
#include "hub/settings.h"

namespace linnet {
namespace {

constexpr uint64_t kSmallestShown = 1'000'000;
constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr size_t kWidestBar = 40;
constexpr size_t kUsualColumns = 80;

double megabytes(uint64_t bytes) { return static_cast<double>(bytes) / 1e6; }

}  // namespace

bool can_draw_bar() { return os::is_terminal(os::kStandardError) && environment("TERM") != "dumb"; }

void draw_bar(std::string label, std::optional<double> share) {
  // A line that wraps cannot be redrawn.
  const size_t room = os::terminal_columns(os::kStandardError).value_or(kUsualColumns) - 1;
  if (share && room > label.size() + 3) {
    const size_t width = std::min(room - label.size() - 3, kWidestBar);
    const auto filled = static_cast<size_t>(std::min(*share, 1.0) * static_cast<double>(width));
    label += " [" + std::string(filled, '#') + std::string(width - filled, ' ') + "]";
  }
  std::fputs(("\r" + label.substr(0, room) + "\x1b[K").c_str(), stderr);
}

void erase_bar() { std::fputs("\r\x1b[K", stderr); }

Progress::Progress(const std::string& name, uint64_t done, uint64_t total, bool enabled)
    : first_(done), done_(done), total_(total) {
  if (!enabled || total < kSmallestShown) return;
  const std::string resumed = done > 0 ? fmt::format(", from {:.1f} MB", megabytes(done)) : "";
  const std::string line =
      fmt::format("downloading {} ({:.1f} MB{})", name, megabytes(total), resumed);
  if (!logs_to_stderr()) {
    log_message(LogLevel::kInfo, line);
    return;
  }
  std::fprintf(stderr, "linnet: %s\n", line.c_str());
  has_bar_ = can_draw_bar();
}

Progress::~Progress() {
  if (has_bar_) erase_bar();
}

void Progress::advance(uint64_t bytes) {
  done_ += bytes;
  if (has_bar_ && (done_ == total_ || Clock::now() - drawn_ >= kRedrawInterval)) draw();
}

void Progress::draw() {
  drawn_ = Clock::now();
  const double seconds = std::chrono::duration<double>(drawn_ - started_).count();
  const double share = megabytes(done_) / megabytes(total_);
  draw_bar(fmt::format("{:3.0f}% {:7.1f} MB {:6.1f} MB/s", 100 * share, megabytes(done_),
                       megabytes(done_ - first_) / std::max(seconds, 1e-3)),
           share);
}

}  // namespace linnet
