#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "ir/sequence.h"
#include "runtime/program.h"

namespace linnet {

class Session;

// All that changes while one If or Loop step runs: its bodies' sessions, and what a loop carries.
class ControlRunner {
 public:
  explicit ControlRunner(const Program::Step& step);
  ~ControlRunner();

  // Its results are valid until the next run, and while the call's inputs are.
  void run(const KernelCall& call, bool counts_flops);
  std::span<const TensorView> results() const { return results_; }

  // Copies the results, and describes the run if the call is traced.
  void store(const KernelCall& call) const;

  int64_t allocations() const;

 private:
  // A copy that outlives the iteration which made it.
  struct Carried {
    Buffer memory;
    Sequence sequence;
  };

  void run_loop(const KernelCall& call);
  void prepare(size_t body, const KernelCall& call);
  std::span<const TensorView> run_body(size_t body, uint64_t seed);
  TensorView keep(const TensorView& value, Carried& carried);

  const Program::Step& step_;
  std::vector<std::unique_ptr<Session>> sessions_;  // each made when its body first runs
  std::vector<TensorView> inputs_;
  std::vector<int64_t> parameters_;
  std::span<const TensorView> results_;
  // An iteration's results may be its inputs, so iterations take turns with two sets of copies.
  std::array<std::vector<Carried>, 2> carried_;
  int64_t allocations_ = 0;
  Job* job_ = nullptr;
  bool counts_flops_ = false;
  double flops_ = 0;
  double executed_flops_ = 0;
};

}  // namespace linnet
