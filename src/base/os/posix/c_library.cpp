// What every POSIX system's C library does alike.
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <ctime>

#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/search.h"
#include "base/os/self.h"
#include "base/os/terminal.h"

namespace linnet::os {

void* allocate_aligned(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void free_aligned(void* memory) { std::free(memory); }

int64_t coarse_milliseconds() {
  timespec time = {};
#ifdef __linux__
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
#else
  clock_gettime(CLOCK_MONOTONIC, &time);
#endif
  return int64_t{time.tv_sec} * 1000 + time.tv_nsec / 1'000'000;
}

std::tm local_time(std::time_t seconds) {
  std::tm parts = {};
  localtime_r(&seconds, &parts);
  return parts;
}

size_t find_bytes(std::string_view text, std::string_view part) {
  const void* found = memmem(text.data(), text.size(), part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

int64_t process_id() { return getpid(); }

bool is_terminal(int descriptor) { return isatty(descriptor) != 0; }

std::optional<size_t> terminal_columns(int descriptor) {
  winsize size = {};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

}  // namespace linnet::os
