#include "runtime/session.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/memory_plan.h"
#include "runtime/packed_weights.h"
#include "runtime/scheduler.h"
#include "runtime/step_timer.h"

namespace linnet {
namespace {

std::string describe(const Program& program, const Program::TensorPlan& plan) {
  if (plan.container != Container::kNone) {
    return fmt::format("of the kind '{}', with {}", name_of(plan.container), name_of(plan.dtype));
  }
  std::string sizes;
  for (const Dim& size : plan.shape) {
    if (!sizes.empty()) sizes += ", ";
    sizes += size.to_string([&](SymbolId id) { return program.symbol_names[id]; });
  }
  return fmt::format("{}[{}]", name_of(plan.dtype), sizes);
}

// These are inlined because g++ drops calls to functions that only prefetch.
[[gnu::always_inline]] inline void fetch(const void* object, size_t bytes) {
  for (size_t line = 0; line < bytes; line += kCacheLine)
    __builtin_prefetch(static_cast<const std::byte*>(object) + line, 0, 2);
}

// A large model's weights push all of the program out of the caches in each run, and a step would
// then start with a chain of reads from memory. Each link is fetched a step before the next.
[[gnu::always_inline]] inline void fetch_ahead(std::span<const Program::Step> coming,
                                               const Program& program,
                                               std::span<const TensorView> tensors) {
  constexpr size_t kKernelBytes = 512;
  if (coming.size() < 4) return;
  fetch(&coming[3], sizeof(Program::Step));
  fetch(coming[2].inputs.data(), 1);
  fetch(coming[2].outputs.data(), 1);
  if (coming[1].kernel != nullptr) fetch(coming[1].kernel.get(), kKernelBytes);
  for (const int output : coming[1].outputs) {
    fetch(&program.tensors[output], sizeof(Program::TensorPlan));
    fetch(&tensors[output], sizeof(TensorView));
  }
  for (const int output : coming[0].outputs) {
    const Dims& shape = program.tensors[output].shape;
    fetch(shape.data(), shape.size() * sizeof(Dim));
  }
}

}  // namespace

Session::Session(std::shared_ptr<const Program> program, ThreadPool& pool, Arena* outer_scratch)
    : program_(std::move(program)),
      pool_(pool),
      device_(*program_),
      symbols_(program_->symbol_names.size()),
      slots_(program_->slot_count),
      containers_(program_->container_count),
      outer_scratch_(outer_scratch) {
  for (const Program::TensorPlan& plan : program_->tensors) {
    tensors_.push_back(plan.constant ? TensorView(*plan.constant) : TensorView{plan.dtype});
  }
}

void Session::set_parameters(std::span<const int64_t> values) {
  for (size_t i = 0; i < values.size(); ++i) symbols_[program_->parameters[i]] = values[i];
}

int64_t Session::allocations() const {
  int64_t count = slot_allocations_ + scratch_.allocations();
  if (device_.session() != nullptr) count += device_.session()->allocations();
  for (const auto& [step, control] : controls_) count += control.allocations();
  return count;
}

std::span<const TensorView> Session::run(std::span<const TensorView> inputs,
                                         const RunOptions& options) {
  bind_inputs(inputs);
  run_stages(options, nullptr);
  outputs_.clear();
  for (const int output : program_->outputs) outputs_.push_back(tensors_[output]);
  return outputs_;
}

void Session::run_head(std::span<const TensorView> inputs, const RunOptions& options,
                       const TensorSink& on_tensor) {
  bind_inputs(inputs);
  for (const int input : program_->inputs) on_tensor(input, tensors_[input]);
  for (const int tensor : program_->stream.handed_on) {
    if (program_->tensors[tensor].constant) on_tensor(tensor, tensors_[tensor]);
  }
  run_stages(options, &on_tensor);
}

std::optional<TensorView> Session::head_output(size_t index) const {
  const std::vector<bool>& in_head = program_->stream.outputs_in_head;
  if (index >= in_head.size() || !in_head[index]) return std::nullopt;
  return tensors_[program_->outputs[index]];
}

void Session::run_stages(const RunOptions& options, const TensorSink* head_sink) {
  scratch().reset();
  device_.begin_run(options.resident, tensors_);
  if (options.job != nullptr) options.job->checkpoint();
  for (const Program::Stage& stage : program_->stages) {
    StepTimer timer(options.trace);  // measuring counts as part of the first step
    enter(stage, options);
    for (size_t index = stage.first_step; index < stage.end_step; ++index) {
      if (head_sink != nullptr && !program_->stream.in_head[index]) continue;
      const Program::Step& step = program_->steps[index];
      fetch_ahead(std::span(program_->steps).subspan(index + 1), *program_, tensors_);
      naming_errors(step, [&] { run_step(step, options, timer); });
      for (const int output : step.outputs) {
        if (head_sink != nullptr) (*head_sink)(output, tensors_[output]);
      }
      if (options.job != nullptr) options.job->checkpoint();
      timer = StepTimer(options.trace);
    }
  }
  device_.end_run(tensors_);
}

void Session::enter(const Program::Stage& stage, const RunOptions& options) {
  const auto abbreviate = [&] {
    for (const auto& [id, size] : stage.abbreviations) symbols_[id] = size.evaluate(symbols_);
  };
  if (&stage == &program_->stages.front()) {
    abbreviate();
  } else {
    const Program::Step& first = program_->steps[stage.first_step];
    naming_errors(first, [&] {
      measure(first, options);
      abbreviate();
    });
  }
  for (const Requirement& requirement : stage.requirements) requirement.check(symbols_);
}

void Session::bind_inputs(std::span<const TensorView> inputs) {
  if (inputs.size() != program_->inputs.size()) {
    fail(ErrorCode::kInvalidArgument, "the model takes {} inputs, but got {}",
         program_->inputs.size(), inputs.size());
  }
  bound_by_.assign(symbols_.size(), nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    bind_input(program_->tensors[program_->inputs[i]], inputs[i]);
    tensors_[program_->inputs[i]] = inputs[i];
  }
}

void Session::bind_input(const Program::TensorPlan& plan, const TensorView& given) {
  const auto refuse = [&](const std::string& detail) {
    fail(ErrorCode::kInvalidArgument, "the input '{}' must be {}, but is {}{}", plan.name,
         describe(*program_, plan), describe_any(given), detail);
  };
  if (container_of(given) != plan.container) refuse("");
  if (is_container(given)) return;  // the engine has looked at its tensors
  if (given.dtype != plan.dtype || given.shape.rank() != plan.shape.size()) refuse("");
  given.shape.checked_elements();
  for (size_t axis = 0; axis < plan.shape.size(); ++axis) {
    const auto symbol = plan.shape[axis].as_symbol();
    if (!symbol) {
      if (plan.shape[axis].evaluate(symbols_) != given.shape[axis]) refuse("");
    } else if (bound_by_[*symbol] == nullptr) {
      bound_by_[*symbol] = &plan;
      symbols_[*symbol] = given.shape[axis];
    } else if (symbols_[*symbol] != given.shape[axis]) {
      refuse(fmt::format(", while '{}' makes {} {}", bound_by_[*symbol]->name,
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
  KernelCall call = {call_inputs_, call_outputs_, symbols_, scratch(), pool_, options.seed};
  call.job = options.job;
  call.device = device_.session();
  const std::vector<int64_t>& cuts = program_->stream.best_cuts;
  if (!cuts.empty()) call.best_cut = cuts[&step - program_->steps.data()];
  return call;
}

ControlRunner& Session::control_for(const Program::Step& step) {
  return controls_.try_emplace(&step, step).first->second;
}

void Session::measure(const Program::Step& step, const RunOptions& options) {
  KernelCall call = call_for(step, options);
  call.outputs = {};
  const Residency::Use weights(program_->weights->residency.get(), step.blocks);
  if (!step.bodies.empty()) return measure_results(step, call, options);
  std::vector<int64_t> sizes(step.measured.size());
  step.kernel->measure(call, sizes);
  scratch().reset();
  for (size_t i = 0; i < sizes.size(); ++i) symbols_[step.measured[i]] = sizes[i];
}

// Only running a body tells its sizes, so its results wait until their memory is placed.
void Session::measure_results(const Program::Step& step, const KernelCall& call,
                              const RunOptions& options) {
  ControlRunner& control = control_for(step);
  control.run(call, options.trace != nullptr);
  auto next = step.measured.begin();
  for (size_t index = 0; index < step.outputs.size(); ++index) {
    const Dims& shape = program_->tensors[step.outputs[index]].shape;
    for (size_t axis = 0; axis < shape.size() && next != step.measured.end(); ++axis) {
      if (shape[axis].as_symbol() == *next)
        symbols_[*next++] = control.results()[index].shape[axis];
    }
  }
}

void Session::execute(const Program::Step& step, const KernelCall& call) {
  const Residency::Use weights(program_->weights->residency.get(), step.blocks);
  if (step.bodies.empty()) {
    step.kernel->run(call);
    scratch().reset();
    return;
  }
  ControlRunner& control = control_for(step);
  if (step.measured.empty()) control.run(call, call.events != nullptr);
  control.store(call);
}

void Session::place_outputs(const Program::Step& step) {
  for (const int output : step.outputs) {
    const Program::TensorPlan& plan = program_->tensors[output];
    TensorView& tensor = tensors_[output];
    if (plan.container != Container::kNone) {
      tensor = view_of(plan.dtype, containers_[plan.slot]);
      continue;
    }
    tensor.shape = {};
    for (const Dim& size : plan.shape) tensor.shape.push_back(size.evaluate(symbols_));
    const size_t bytes = tensor.shape.checked_elements() * size_of(tensor.dtype);
    if (plan.slot == Program::kNone) {
      tensor.data = tensors_[step.inputs[0]].data;
      continue;
    }
    if (plan.is_on_device) {
      tensor.data = device_.session()->room(plan.slot, tensor.elements());
      continue;
    }
    Buffer& slot = slots_[plan.slot];
    if (make_room(slot, bytes)) ++slot_allocations_;
    tensor.data = slot.data();
  }
}

void Session::run_step(const Program::Step& step, const RunOptions& options, StepTimer& timer) {
  place_outputs(step);
  const bool has_elements = std::ranges::any_of(step.outputs, [this](int output) {
    return is_container(tensors_[output]) || tensors_[output].elements() > 0;
  });
  if (step.transfer != Program::Transfer::kNone) {
    device_.transfer(step, tensors_);
    if (options.trace != nullptr) timer.events()->front().kernel = "transfer";
  } else if (!step.is_reshape() && has_elements) {
    KernelCall call = call_for(step, options);
    call.events = timer.events();
    execute(step, call);
  }

  if (options.trace != nullptr) {
    if (step.is_on_device) device_.session()->finish();  // so that the time is this step's
    size_t stored_bytes = 0;
    for (const int output : step.outputs) {
      const bool is_stored = !step.is_reshape() && !is_container(tensors_[output]);
      stored_bytes += is_stored ? tensors_[output].byte_size() : 0;
    }
    timer.finish(*program_, &step - program_->steps.data(), tensors_[step.outputs[0]],
                 stored_bytes);
  }
  if (options.observe) observe(step, options);
}

void Session::observe(const Program::Step& step, const RunOptions& options) {
  for (const int output : step.outputs) {
    const Program::TensorPlan& plan = program_->tensors[output];
    if (plan.is_on_device) {
      options.observe(step, plan, device_.fetch(tensors_[output]));
    } else if (!is_container(tensors_[output])) {
      options.observe(step, plan, tensors_[output]);
    }
  }
}

}  // namespace linnet
