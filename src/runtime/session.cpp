#include "runtime/session.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"

namespace linnet {
namespace {

double now_us() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

std::string describe(const Program& program, const Program::TensorPlan& plan) {
  std::string sizes;
  for (const Dim& size : plan.shape) {
    if (!sizes.empty()) sizes += ", ";
    sizes += size.to_string([&](SymbolId id) { return program.symbol_names[id]; });
  }
  return fmt::format("{}[{}]", name_of(plan.dtype), sizes);
}

template <typename Action>
void naming_errors(const Program::Step& step, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.within(step.label);
  }
}

}  // namespace

Session::Session(std::shared_ptr<const Program> program, ThreadPool& pool)
    : program_(std::move(program)),
      pool_(pool),
      symbols_(program_->symbol_names.size()),
      slots_(program_->slot_count) {
  for (const Program::TensorPlan& plan : program_->tensors) {
    tensors_.push_back(plan.constant ? TensorView(*plan.constant) : TensorView{plan.dtype});
  }
}

std::span<const TensorView> Session::run(std::span<const TensorView> inputs,
                                         const RunOptions& options) {
  bind_inputs(inputs);
  scratch_.reset();
  for (const Program::Stage& stage : program_->stages) {
    const auto steps =
        std::span(program_->steps).subspan(stage.first_step, stage.end_step - stage.first_step);
    if (&stage != &program_->stages.front()) {
      naming_errors(steps.front(), [&] { measure(steps.front(), options); });
    }
    for (const auto& [id, size] : stage.abbreviations) symbols_[id] = size.evaluate(symbols_);
    for (const Requirement& requirement : stage.requirements) requirement.check(symbols_);
    for (const Program::Step& step : steps) naming_errors(step, [&] { run_step(step, options); });
  }
  outputs_.clear();
  for (const int output : program_->outputs) outputs_.push_back(tensors_[output]);
  return outputs_;
}

void Session::bind_inputs(std::span<const TensorView> inputs) {
  if (inputs.size() != program_->inputs.size()) {
    fail(ErrorCode::kInvalidArgument, "the model takes {} inputs, but got {}",
         program_->inputs.size(), inputs.size());
  }
  std::vector<const Program::TensorPlan*> bound_by(symbols_.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    bind_input(program_->tensors[program_->inputs[i]], inputs[i], bound_by);
    tensors_[program_->inputs[i]] = inputs[i];
  }
}

void Session::bind_input(const Program::TensorPlan& plan, const TensorView& given,
                         std::vector<const Program::TensorPlan*>& bound_by) {
  const auto refuse = [&](const std::string& detail) {
    fail(ErrorCode::kInvalidArgument, "the input '{}' must be {}, but is {}{}", plan.name,
         describe(*program_, plan), given.describe(), detail);
  };
  if (given.dtype != plan.dtype || given.shape.rank() != plan.shape.size()) refuse("");
  given.shape.checked_elements();
  for (size_t axis = 0; axis < plan.shape.size(); ++axis) {
    const auto symbol = plan.shape[axis].as_symbol();
    if (!symbol) {
      if (plan.shape[axis] != given.shape[axis]) refuse("");
    } else if (bound_by[*symbol] == nullptr) {
      bound_by[*symbol] = &plan;
      symbols_[*symbol] = given.shape[axis];
    } else if (symbols_[*symbol] != given.shape[axis]) {
      refuse(fmt::format(", while '{}' makes {} {}", bound_by[*symbol]->name,
                         program_->symbol_names[*symbol], symbols_[*symbol]));
    }
  }
}

KernelCall Session::call_for(const Program::Step& step, const RunOptions& options) {
  call_inputs_.clear();
  for (const int input : step.inputs) {
    call_inputs_.push_back(input == Program::kNone ? nullptr : &tensors_[input]);
  }
  call_outputs_.clear();
  for (const int output : step.outputs) call_outputs_.push_back(&tensors_[output]);
  return {call_inputs_, call_outputs_, symbols_, scratch_, pool_, options.seed};
}

void Session::measure(const Program::Step& step, const RunOptions& options) {
  KernelCall call = call_for(step, options);
  call.outputs = {};
  std::vector<int64_t> sizes(step.measured.size());
  step.kernel->measure(call, sizes);
  scratch_.reset();
  for (size_t i = 0; i < sizes.size(); ++i) symbols_[step.measured[i]] = sizes[i];
}

void Session::place_outputs(const Program::Step& step) {
  for (const int output : step.outputs) {
    const Program::TensorPlan& plan = program_->tensors[output];
    TensorView& tensor = tensors_[output];
    tensor.shape = {};
    for (const Dim& size : plan.shape) tensor.shape.push_back(size.evaluate(symbols_));
    const size_t bytes = tensor.shape.checked_elements() * size_of(tensor.dtype);
    if (plan.slot == Program::kNone) {
      tensor.data = tensors_[step.inputs[0]].data;
      continue;
    }
    // Nothing else lives in the slot now. The spare quarter saves growing for each longer input.
    Buffer& slot = slots_[plan.slot];
    if (slot.data() == nullptr || slot.size() < bytes) {
      slot = {};
      slot = Buffer(bytes + bytes / 4);
      ++slot_allocations_;
    }
    tensor.data = slot.data();
  }
}

void Session::run_step(const Program::Step& step, const RunOptions& options) {
  const double start_us = options.trace != nullptr ? now_us() : 0;
  place_outputs(step);
  std::vector<TraceEvent> events(options.trace != nullptr ? 1 : 0);
  const bool has_elements = std::ranges::any_of(
      step.outputs, [this](int output) { return tensors_[output].elements() > 0; });
  if (step.kernel != nullptr && has_elements) {
    KernelCall call = call_for(step, options);
    if (options.trace != nullptr) call.events = &events;
    step.kernel->run(call);
    scratch_.reset();
  }

  if (options.trace != nullptr) {
    TraceEvent& event = events.front();
    event.duration_us = now_us() - start_us;
    event.node = step.node;
    event.op = step.op;
    event.output = tensors_[step.outputs[0]].describe();
    if (event.kernel.empty()) event.kernel = "none";
    for (TraceEvent& part : events) {
      part.backend = program_->backend;
      part.start_us += start_us;
      options.trace->events.push_back(std::move(part));
    }
  }
  if (options.observe) {
    for (const int output : step.outputs) {
      options.observe(step, program_->tensors[output], tensors_[output]);
    }
  }
}

}  // namespace linnet
