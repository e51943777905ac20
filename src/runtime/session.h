#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/control_runner.h"
#include "runtime/device_link.h"
#include "runtime/program.h"

namespace linnet {

class StepTimer;

struct RunOptions {
  uint64_t seed = 0;
  Trace* trace = nullptr;
  Job* job = nullptr;  // in whose turn the run is; it may yield or be cancelled after any step
  // Sees each stored tensor of the main graph just after the step that computes it.
  std::function<void(const Program::Step&, const Program::TensorPlan&, const TensorView&)> observe;
  // The view of such an input needs no data, and that of such an output has none to rely on.
  ResidentTensors resident;
};

// All that changes while a Program runs: symbol values and working memory. For one thread at a
// time.
class Session {
 public:
  // A body's session works in the scratch memory of the one that runs it.
  Session(std::shared_ptr<const Program> program, ThreadPool& pool, Arena* outer_scratch = nullptr);

  void set_parameters(std::span<const int64_t> values);

  // Inputs and outputs are in the graph's order. Outputs are valid until the next run, and while
  // the inputs are.
  std::span<const TensorView> run(std::span<const TensorView> inputs,
                                  const RunOptions& options = {});

  // Runs only the head of the program's StreamPlan. `on_tensor` sees each constant and input, and
  // each tensor just after the step that computes it, by its number in the program.
  using TensorSink = std::function<void(int, const TensorView&)>;
  void run_head(std::span<const TensorView> inputs, const RunOptions& options,
                const TensorSink& on_tensor);
  // After run_head(): the output with this index, if the head computes it.
  std::optional<TensorView> head_output(size_t index) const;

  const Program& program() const { return *program_; }
  ThreadPool& pool() const { return pool_; }
  Arena& scratch() { return outer_scratch_ != nullptr ? *outer_scratch_ : scratch_; }
  std::span<const int64_t> symbols() const { return symbols_; }  // of the last run
  int64_t allocations() const;

 private:
  void bind_inputs(std::span<const TensorView> inputs);
  void bind_input(const Program::TensorPlan& plan, const TensorView& given);
  void measure(const Program::Step& step, const RunOptions& options);
  void measure_results(const Program::Step& step, const KernelCall& call,
                       const RunOptions& options);
  void place_outputs(const Program::Step& step);
  void run_stages(const RunOptions& options, const TensorSink* head_sink);
  void enter(const Program::Stage& stage, const RunOptions& options);
  void run_step(const Program::Step& step, const RunOptions& options, StepTimer& timer);
  void observe(const Program::Step& step, const RunOptions& options);
  void execute(const Program::Step& step, const KernelCall& call);
  ControlRunner& control_for(const Program::Step& step);
  KernelCall call_for(const Program::Step& step, const RunOptions& options);

  std::shared_ptr<const Program> program_;
  ThreadPool& pool_;
  DeviceLink device_;
  std::vector<int64_t> symbols_;
  std::vector<TensorView> tensors_;
  std::vector<Buffer> slots_;
  std::vector<Sequence> containers_;
  std::map<const Program::Step*, ControlRunner> controls_;
  std::vector<const Program::TensorPlan*> bound_by_;  // for each symbol, the input that set it
  int64_t slot_allocations_ = 0;
  Arena* outer_scratch_;
  Arena scratch_{
      size_t{32} << 20};  // one block as a rule, so that every step reuses the same pages
  std::vector<const TensorView*> call_inputs_;
  std::vector<const TensorView*> call_outputs_;
  std::vector<TensorView> outputs_;
};

}  // namespace linnet
