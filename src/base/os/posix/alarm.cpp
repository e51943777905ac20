#include <atomic>
#include <chrono>
#include <semaphore>

#include "base/os/waiting.h"

namespace linnet::os {

struct Alarm::State {
  std::atomic<bool> has_rung = false;  // keeps the semaphore from counting past one
  std::binary_semaphore ringing{0};
};

Alarm::Alarm() : state_(std::make_unique<State>()) {}

Alarm::~Alarm() = default;

void Alarm::ring() const {
  if (!state_->has_rung.exchange(true)) state_->ringing.release();
}

bool Alarm::sleep(int milliseconds) const {
  if (!state_->ringing.try_acquire_for(std::chrono::milliseconds(milliseconds))) return true;
  state_->has_rung = false;
  return false;
}

}  // namespace linnet::os
