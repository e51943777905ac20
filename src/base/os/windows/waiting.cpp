#include "base/os/waiting.h"

#include <system_error>

#include "base/os/clock.h"
#include "base/os/windows/win32.h"

namespace linnet::os {

bool wait_for_input(int descriptor, int milliseconds) {
  constexpr DWORD kMillisecondsBetweenLooks = 2;
  if (milliseconds == kForEver) return true;  // the read itself will wait
  HANDLE input = handle_of(descriptor);
  if (DWORD mode = 0; GetConsoleMode(input, &mode)) {
    return WaitForSingleObject(input, milliseconds) != WAIT_TIMEOUT;
  }
  // An inherited pipe cannot be waited on, only looked into.
  const int64_t deadline = coarse_milliseconds() + milliseconds;
  for (DWORD held = 0; PeekNamedPipe(input, nullptr, 0, nullptr, &held, nullptr) && held == 0;) {
    if (coarse_milliseconds() >= deadline) return false;
    Sleep(kMillisecondsBetweenLooks);
  }
  return true;
}

struct Alarm::State {
  Handle event = owned(CreateEventW(nullptr, /*bManualReset=*/FALSE, FALSE, nullptr));
};

Alarm::Alarm() : state_(std::make_unique<State>()) {
  if (!state_->event) throw std::system_error(last_errno(), std::generic_category());
}

Alarm::~Alarm() = default;

void Alarm::ring() const { SetEvent(state_->event.get()); }

bool Alarm::sleep(int milliseconds) const {
  return WaitForSingleObject(state_->event.get(), milliseconds) == WAIT_TIMEOUT;
}

}  // namespace linnet::os
