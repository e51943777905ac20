#pragma once

#include <memory>

namespace linnet::os {

inline constexpr int kForEver = -1;

// For a pipe or a terminal. False only if the time has run out, so the read that follows a true may
// still fail, or find the end.
bool wait_for_input(int descriptor, int milliseconds);

// Lets any thread end another's sleep, without taking a lock or allocating.
class Alarm {
 public:
  Alarm();  // throws std::system_error
  ~Alarm();
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  // Ends the present sleep, or else the next. Several rings before it count as one.
  void ring() const;

  // False if woken early. For one thread at a time.
  bool sleep(int milliseconds) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace linnet::os
