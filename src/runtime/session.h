#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace linnet {

struct RunOptions {
  uint64_t seed = 0;
  Trace* trace = nullptr;
  // Sees each stored value just after the step that computes it.
  std::function<void(const Program::Step&, const Program::TensorPlan&, const TensorView&)> observe;
};

// All that changes while a Program runs: symbol values and working memory. For one thread at a
// time.
class Session {
 public:
  Session(std::shared_ptr<const Program> program, ThreadPool& pool);

  // Inputs and outputs are in the graph's order. Outputs are valid until the next run, and while
  // the inputs are.
  std::span<const TensorView> run(std::span<const TensorView> inputs,
                                  const RunOptions& options = {});

  const Program& program() const { return *program_; }
  int64_t allocations() const { return slot_allocations_ + scratch_.allocations(); }

 private:
  void bind_inputs(std::span<const TensorView> inputs);
  void bind_input(const Program::TensorPlan& plan, const TensorView& given,
                  std::vector<const Program::TensorPlan*>& bound_by);
  void measure(const Program::Step& step, const RunOptions& options);
  void place_outputs(const Program::Step& step);
  void run_step(const Program::Step& step, const RunOptions& options);
  KernelCall call_for(const Program::Step& step, const RunOptions& options);

  std::shared_ptr<const Program> program_;
  ThreadPool& pool_;
  std::vector<int64_t> symbols_;
  std::vector<TensorView> tensors_;
  std::vector<Buffer> slots_;
  int64_t slot_allocations_ = 0;
  Arena scratch_{
      size_t{32} << 20};  // one block as a rule, so that every step reuses the same pages
  std::vector<const TensorView*> call_inputs_;
  std::vector<const TensorView*> call_outputs_;
  std::vector<TensorView> outputs_;
};

}  // namespace linnet
