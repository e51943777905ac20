#include "base/interrupt.h"

#include <cstdint>
#include <utility>

#include "base/os/clock.h"

namespace linnet {
namespace {

constexpr int64_t kIntervalMilliseconds = 100;

struct InterruptCheck {
  std::function<bool()> should_stop;  // empty while it runs, so that its own calls do not ask it
  uint64_t changes = 0;
  int64_t next_time = 0;
};

thread_local InterruptCheck check;

}  // namespace

void set_interrupt_check(std::function<bool()> should_stop) {
  check = {std::move(should_stop), check.changes + 1};
}

bool is_interrupted() {
  if (!check.should_stop || os::coarse_milliseconds() < check.next_time) return false;
  const uint64_t changes = check.changes;
  std::function<bool()> should_stop = std::exchange(check.should_stop, nullptr);
  const bool stops = should_stop();
  if (check.changes == changes) check.should_stop = std::move(should_stop);
  check.next_time = os::coarse_milliseconds() + kIntervalMilliseconds;
  return stops;
}

void throw_if_interrupted() {
  if (is_interrupted()) throw Interrupted();
}

}  // namespace linnet
