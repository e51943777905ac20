#include "hub/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/log.h"
#include "hub/settings.h"

namespace linnet {
namespace {

constexpr uint64_t kSmallestShown = 1'000'000;
constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr size_t kWidestBar = 40;

double megabytes(uint64_t bytes) { return static_cast<double>(bytes) / 1e6; }

size_t terminal_columns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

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
  has_bar_ = isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb";
}

Progress::~Progress() {
  if (has_bar_) std::fputs("\r\x1b[K", stderr);  // erases the bar
}

void Progress::advance(uint64_t bytes) {
  done_ += bytes;
  if (has_bar_ && (done_ == total_ || Clock::now() - drawn_ >= kRedrawInterval)) draw();
}

void Progress::draw() {
  drawn_ = Clock::now();
  const double seconds = std::chrono::duration<double>(drawn_ - started_).count();
  const double share = megabytes(done_) / megabytes(total_);
  std::string line = fmt::format("{:3.0f}% {:7.1f} MB {:6.1f} MB/s ", 100 * share, megabytes(done_),
                                 megabytes(done_ - first_) / std::max(seconds, 1e-3));
  // A line that wraps cannot be redrawn.
  const size_t room = terminal_columns() - 1;
  if (room > line.size() + 2) {
    const size_t width = std::min(room - line.size() - 2, kWidestBar);
    const auto filled = static_cast<size_t>(share * static_cast<double>(width));
    line += "[" + std::string(filled, '#') + std::string(width - filled, ' ') + "]";
  }
  std::fputs(("\r" + line.substr(0, room)).c_str(), stderr);
}

}  // namespace linnet
