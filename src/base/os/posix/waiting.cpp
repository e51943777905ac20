#include "base/os/waiting.h"

#include <poll.h>
#include <sys/select.h>

namespace linnet::os {

bool wait_for_input(int descriptor, int milliseconds) {
#ifdef __APPLE__
  // Its poll does not work on terminals.
  if (descriptor < FD_SETSIZE) {
    fd_set wanted;
    FD_ZERO(&wanted);
    FD_SET(descriptor, &wanted);
    timeval limit = {milliseconds / 1000, milliseconds % 1000 * 1000};
    timeval* patience = milliseconds == kForEver ? nullptr : &limit;
    return select(descriptor + 1, &wanted, nullptr, nullptr, patience) != 0;
  }
#endif
  pollfd readable = {descriptor, POLLIN, 0};
  return poll(&readable, 1, milliseconds) != 0;
}

}  // namespace linnet::os
