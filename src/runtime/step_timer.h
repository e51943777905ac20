// What sessions and streams do around each step that they run.
#pragma once

#include <vector>

#include "base/error.h"
#include "runtime/program.h"

namespace linnet {

template <typename Action>
void naming_errors(const Program::Step& step, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.within(step.label);
  }
}

// Adds one step to a trace. Without a trace it does nothing, not even read the clock.
class StepTimer {
 public:
  explicit StepTimer(Trace* trace);

  std::vector<TraceEvent>* events() { return trace_ != nullptr ? &events_ : nullptr; }

  // For a kernel that reported its whole output, and computed a share of it.
  void scale_flops(double share);

  void finish(const Program& program, size_t step, const TensorView& output, size_t stored_bytes);

 private:
  Trace* trace_;
  double start_us_ = 0;
  std::vector<TraceEvent> events_;
};

}  // namespace linnet
