#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>

#include "base/descriptor.h"
#include "base/os/waiting.h"

namespace linnet::os {

struct Alarm::State {
  Descriptor event{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

Alarm::Alarm() : state_(std::make_unique<State>()) {
  if (!state_->event) throw std::system_error(errno, std::generic_category());
}

Alarm::~Alarm() = default;

void Alarm::ring() const { eventfd_write(state_->event.get(), 1); }

bool Alarm::sleep(int milliseconds) const {
  if (!wait_for_input(state_->event.get(), milliseconds)) return true;
  eventfd_t ignored = 0;
  eventfd_read(state_->event.get(), &ignored);
  return false;
}

}  // namespace linnet::os
