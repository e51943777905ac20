#include "runtime/control_runner.h"

#include <algorithm>

#include "runtime/memory_plan.h"
#include "runtime/session.h"

namespace linnet {
namespace {

bool holds(const TensorView& condition) { return *condition.as<uint8_t>() != 0; }

// So that random operators give new numbers in each iteration, of nested loops too.
uint64_t seed_of_iteration(uint64_t seed, int64_t counter) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return (seed + 1) * kGoldenRatio + static_cast<uint64_t>(counter);
}

}  // namespace

ControlRunner::ControlRunner(const Program::Step& step)
    : step_(step), sessions_(step.bodies.size()) {
  for (std::vector<Carried>& copies : carried_) copies.resize(step.outputs.size());
}

ControlRunner::~ControlRunner() = default;

void ControlRunner::run(const KernelCall& call, bool counts_flops) {
  job_ = call.job;
  counts_flops_ = counts_flops;
  flops_ = 0;
  executed_flops_ = 0;
  if (step_.bodies.size() == 1) return run_loop(call);
  const size_t branch = holds(*call.inputs[0]) ? 0 : 1;
  prepare(branch, call);
  results_ = run_body(branch, call.seed);
}

void ControlRunner::run_loop(const KernelCall& call) {
  prepare(0, call);
  const size_t count = step_.outputs.size();
  const int64_t limit = *call.inputs[0]->as<int64_t>();
  bool goes_on = holds(*call.inputs[1]);
  for (int64_t& counter = parameters_[0]; goes_on && counter < limit; ++counter) {
    const std::span<const TensorView> outputs = run_body(0, seed_of_iteration(call.seed, counter));
    goes_on = holds(outputs[0]);
    for (size_t index = 0; index < count; ++index) {
      inputs_[index] = keep(outputs[index + 1], carried_[counter % 2][index]);
    }
  }
  results_ = std::span(inputs_).first(count);
}

void ControlRunner::prepare(size_t body, const KernelCall& call) {
  const Program::Body& plan = step_.bodies[body];
  if (plan.failure) throw Error(*plan.failure);
  if (sessions_[body] == nullptr) {
    sessions_[body] = std::make_unique<Session>(plan.program, call.pool, &call.scratch);
  }
  inputs_.clear();
  for (const TensorView* input :
       call.inputs.subspan(plan.first_input, plan.program->inputs.size())) {
    inputs_.push_back(*input);
  }
  parameters_.clear();
  for (const Dim& size : plan.sizes) parameters_.push_back(size.evaluate(call.symbols));
}

std::span<const TensorView> ControlRunner::run_body(size_t body, uint64_t seed) {
  Session& session = *sessions_[body];
  session.set_parameters(parameters_);
  Trace trace;
  const std::span<const TensorView> outputs =
      session.run(inputs_, {seed, counts_flops_ ? &trace : nullptr, job_});
  for (const TraceEvent& event : trace.events) {
    if (event.depth > 0) continue;
    flops_ += event.flops;
    executed_flops_ += event.executed_flops;
  }
  return outputs;
}

TensorView ControlRunner::keep(const TensorView& value, Carried& carried) {
  if (is_container(value)) {
    carried.sequence = sequence_of(value);
    return view_of(value.dtype, carried.sequence);
  }
  if (make_room(carried.memory, value.byte_size())) ++allocations_;
  std::copy_n(value.bytes(), value.byte_size(), carried.memory.data());
  return {value.dtype, value.shape, carried.memory.data()};
}

void ControlRunner::store(const KernelCall& call) const {
  for (size_t index = 0; index < results_.size(); ++index) {
    const TensorView& result = results_[index];
    const TensorView& output = *call.outputs[index];
    if (result.shape != output.shape) {
      fail(ErrorCode::kRuntime, "output {} is {}, but was inferred to be {}", index,
           describe_any(result), describe_any(output));
    }
    if (is_container(output)) {
      sequence_of(output) = sequence_of(result);
    } else {
      std::copy_n(result.bytes(), result.byte_size(), output.bytes());
    }
  }
  if (call.events == nullptr) return;
  TraceEvent& event = call.events->front();
  event.kernel = "nested program";
  event.flops = flops_;
  event.executed_flops = executed_flops_;
}

int64_t ControlRunner::allocations() const {
  int64_t count = allocations_;
  for (const auto& session : sessions_) count += session != nullptr ? session->allocations() : 0;
  return count;
}

}  // namespace linnet
