// Lets an application stop a long call from the thread that makes it, as on Ctrl-C.
#pragma once

#include <exception>
#include <functional>

namespace linnet {

// Unwinds work that was interrupted. It is no Error, since nothing went wrong.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was interrupted"; }
};

// For this thread alone. `should_stop` may run any code, so hold no lock when asking it.
void set_interrupt_check(std::function<bool()> should_stop);

// Asks at most ten times a second, and costs a few nanoseconds otherwise. A yes is given once, so
// the caller must act on it.
bool is_interrupted();
void throw_if_interrupted();

}  // namespace linnet
