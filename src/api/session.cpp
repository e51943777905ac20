#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "api/arguments.h"
#include "api/device_tensors.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/models.h"
#include "api/profilers.h"
#include "api/schedulers.h"
#include "api/sequences.h"
#include "api/sole_use.h"
#include "api/tensors.h"

namespace linnet::api {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;

struct SessionObject {
  using Handle = linnet_session;
  static constexpr std::string_view kKind = "session";

  SessionObject(const SharedModel& shared, const std::shared_ptr<Allocator>& own_allocator)
      : model(shared.model),
        extended(shared.extended),
        allocator(own_allocator ? own_allocator : shared.allocator),
        output_count(model->outputs().size()),
        runner(std::make_unique<Runner>(model)) {}

  // Takes up any change to the model's extensions.
  void follow() {
    std::shared_ptr<const Model> current = extended->current();
    if (current == model) return;
    auto other = std::make_unique<Runner>(current);  // the old one is freed after the lock
    other->set_seed(seed);
    stream.reset();
    std::swap(model, current);
    const std::lock_guard lock(mutex);
    std::swap(runner, other);
    if (is_cancelled) runner->job().cancel();
  }

  void set_seed(uint64_t value) {
    seed = value;
    runner->set_seed(value);
  }

  void set_cancelled(bool value) {
    const std::lock_guard lock(mutex);
    is_cancelled = value;
    value ? runner->job().cancel() : runner->job().resume();
  }

  std::shared_ptr<const Model> model;
  const std::shared_ptr<Extended<Model>> extended;
  const std::shared_ptr<Allocator> allocator;
  const size_t output_count;
  std::mutex mutex;  // for replacing the runner, and cancelling its job
  bool is_cancelled = false;
  std::atomic<bool> is_busy = false;
  // `model` and the rest belong to the call that has set is_busy.
  std::unique_ptr<Runner> runner;
  uint64_t seed = 0;
  std::optional<OutputStream> stream;
  linnet_priority priority = LINNET_PRIORITY_NORMAL;
  double deadline_ms = LINNET_FOREVER;
  std::shared_ptr<Profiler> profiler;
  Trace trace;
};

// One call's sole use of a session, with its allocator in scope.
class SessionUse {
 public:
  explicit SessionUse(const linnet_session* handle)
      : session_(lookup<SessionObject>(handle)),
        scope_(session_->allocator),
        use_(session_->is_busy, "the session is in use by another call; give each thread its own") {
  }

  SessionObject& operator*() const { return *session_; }
  SessionObject* operator->() const { return session_.get(); }

 private:
  std::shared_ptr<SessionObject> session_;
  AllocatorScope scope_;
  SoleUse use_;
};

void check_is_tensor(const Model& model, const Port& port) {
  if (port.container == Container::kNone || port.container == Container::kOptional) return;
  fail(ErrorCode::kNotImplemented,
       "{}: '{}' is a {}, which only linnet_session_run_values can pass", model.name(), port.name,
       name_of(port.container));
}

// The caller's inputs in the engine's form. Outputs may point into them.
class Inputs {
 public:
  Inputs(const Model& model, const linnet_named_tensor* inputs, size_t count) {
    for (const linnet_named_tensor& input : array_argument(inputs, count, "inputs")) {
      const std::string name = required(input.name, "an input's name");
      const Port* port = port_of(model, name);
      if (port != nullptr) check_is_tensor(model, *port);
      add_tensor(name, port, input.tensor);
    }
  }

  Inputs(const Model& model, const linnet_named_value* inputs, size_t count) {
    for (const linnet_named_value& input : array_argument(inputs, count, "inputs")) {
      const std::string name = required(input.name, "an input's name");
      const Port* port = port_of(model, name);
      if (input.tensor != nullptr && input.sequence != nullptr) {
        fail(kInvalid, "the input '{}' has both a tensor and a sequence", name);
      }
      if (input.tensor != nullptr) add_tensor(name, port, input.tensor);
      if (input.sequence != nullptr) {
        const Port undeclared = {.name = name, .container = Container::kSequence};
        add(name, sequence_for(port != nullptr ? *port : undeclared, input.sequence));
      }
    }
  }

  std::span<const NamedTensor> named() const { return named_; }

 private:
  // Null for a name that is not declared, which the runner judges.
  static const Port* port_of(const Model& model, const std::string& name) {
    const auto port = std::ranges::find(model.inputs(), name, &Port::name);
    return port != model.inputs().end() ? &*port : nullptr;
  }

  void add_tensor(const std::string& name, const Port* port, const linnet_tensor* handle) {
    Tensor tensor = dense_tensor(handle, name);
    if (port != nullptr && port->container == Container::kOptional) {
      tensor = owning_view_of(tensor.dtype, Sequence({tensor}, Container::kOptional));
    } else if (port != nullptr && port->container != Container::kNone) {
      fail(kInvalid, "the input '{}' must be a {}, not a tensor", name, name_of(port->container));
    }
    add(name, std::move(tensor));
  }

  void add(const std::string& name, Tensor value) {
    named_.push_back({name, owners_.emplace_back(std::move(value))});
  }

  std::vector<Tensor> owners_;
  std::vector<NamedTensor> named_;
};

size_t any_output_index(const Model& model, const char* name) {
  const std::vector<Port>& ports = model.outputs();
  const auto port = std::ranges::find(ports, text_argument(name, "an output's name"), &Port::name);
  if (port == ports.end()) {
    std::string known;
    for (const Port& one : ports)
      known += fmt::format("{}'{}'", known.empty() ? "" : ", ", one.name);
    fail(kInvalid, "{} has no output '{}': its outputs are {}", model.name(), name, known);
  }
  return port - ports.begin();
}

size_t output_index(const Model& model, const char* name) {
  const size_t index = any_output_index(model, name);
  check_is_tensor(model, model.outputs()[index]);
  return index;
}

std::vector<size_t> chosen_outputs(const Model& model, const char* const* names, size_t count) {
  if (names == nullptr && count != model.outputs().size()) {
    fail(kInvalid, "'output_count' is {}, but {} has {}; give 'output_names' to choose among them",
         count, model.name(), model.outputs().size());
  }
  std::vector<size_t> chosen(count);
  for (size_t index = 0; index < count; ++index) {
    if (names == nullptr) check_is_tensor(model, model.outputs()[index]);
    chosen[index] = names != nullptr ? output_index(model, names[index]) : index;
  }
  return chosen;
}

// Null for an optional output that is absent.
const TensorView* tensor_in(const TensorView& output) {
  if (!is_container(output)) return &output;
  const Sequence& optional = sequence_of(output);
  return optional.is_absent() ? nullptr : &optional[0];
}

// Does `work` on the runner with the session's urgency, and records it as `name`.
template <typename Work>
auto compute(SessionObject& session, std::string_view name, const Work& work) {
  Profiler* const profiler = session.profiler.get();
  const ScopedSpan span(profiler, name, "session");
  session.trace.events.clear();
  session.runner->set_trace(profiler != nullptr ? &session.trace : nullptr);
  session.runner->job().set_urgency(urgency_of(session.priority, session.deadline_ms));
  auto result = work();
  if (profiler != nullptr) profiler->add_steps(session.trace);
  return result;
}

std::span<const TensorView> run(SessionObject& session, const Inputs& inputs) {
  session.stream.reset();
  return compute(session, "run", [&] { return session.runner->run(inputs.named()); });
}

// All of them or none.
void publish_copies(std::span<const TensorView> outputs, std::span<const size_t> chosen,
                    std::span<linnet_tensor*> results) {
  try {
    for (size_t index = 0; index < chosen.size(); ++index) {
      const TensorView* output = tensor_in(outputs[chosen[index]]);
      if (output != nullptr) results[index] = new_tensor_copy(*output);
    }
  } catch (...) {
    for (linnet_tensor*& result : results) linnet_tensor_destroy(std::exchange(result, nullptr));
    throw;
  }
}

// The same for values of any kind.
void publish_copies(std::span<const TensorView> outputs, std::span<const size_t> chosen,
                    std::span<linnet_named_value> results) {
  try {
    for (size_t index = 0; index < chosen.size(); ++index) {
      const TensorView& output = outputs[chosen[index]];
      const Container container = container_of(output);
      if (container != Container::kNone && sequence_of(output).is_absent()) continue;
      if (container == Container::kNone || container == Container::kOptional) {
        results[index].tensor = new_tensor_copy(*tensor_in(output));
      } else {
        results[index].sequence = new_sequence_copy(sequence_of(output));
      }
    }
  } catch (...) {
    for (linnet_named_value& result : results) {
      linnet_tensor_destroy(std::exchange(result.tensor, nullptr));
      linnet_sequence_destroy(std::exchange(result.sequence, nullptr));
    }
    throw;
  }
}

struct Target {
  size_t output = 0;
  std::shared_ptr<const StridedTensor> tensor;
};

StridedTensor source_for(const Target& target, const TensorView& output) {
  const TensorView* elements = tensor_in(output);
  if (elements == nullptr) fail(kInvalid, "it is absent in this run; use linnet_session_run");
  if (elements->dtype == DType::kString) fail(kInvalid, "it holds strings; use linnet_session_run");
  target.tensor->check_assignable(elements->shape);
  return StridedTensor::over(*elements);
}

void store(const Model& model, std::span<const TensorView> outputs,
           std::span<const Target> targets) {
  std::vector<StridedTensor> sources;
  for (const Target& target : targets) {
    try {
      sources.push_back(source_for(target, outputs[target.output]));
    } catch (const Error& error) {
      throw error.within(fmt::format("the output '{}'", model.outputs()[target.output].name));
    }
  }
  // An output may be a view of an input, and that input the target of another output.
  for (StridedTensor& source : sources) {
    const auto overlaps = [&](const Target& target) { return target.tensor->overlaps(source); };
    if (std::ranges::any_of(targets, overlaps)) source = source.converted(source.dtype);
  }
  for (size_t index = 0; index < targets.size(); ++index) {
    targets[index].tensor->assign(sources[index]);
  }
}

std::vector<Target> targets_of(const Model& model, std::span<const linnet_named_tensor> outputs) {
  std::vector<Target> targets;
  for (const linnet_named_tensor& output : outputs)
    targets.push_back(
        {output_index(model, output.name), strided_tensor(output.tensor, output.name)});
  return targets;
}

// The caller's tensors, by where they are.
struct BoundTensors {
  BoundTensors(const linnet_bound_tensor* tensors, size_t count, std::string_view argument) {
    for (const auto& [name, host_tensor, on_device] : array_argument(tensors, count, argument)) {
      required(name, "a tensor's name");
      if ((host_tensor == nullptr) == (on_device == nullptr))
        fail(kInvalid, "'{}' needs one of 'on_host' and 'on_device', and not both", name);
      if (host_tensor != nullptr) {
        on_host.push_back({name, host_tensor});
      } else {
        resident.push_back({name, owners.emplace_back(device_tensor(on_device, name)).get()});
      }
    }
  }

  std::vector<linnet_named_tensor> on_host;
  std::vector<ResidentTensor> resident;
  std::vector<std::shared_ptr<DeviceTensor>> owners;
};

}  // namespace

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_session_create(const linnet_model* model,
                                    const linnet_session_options* options,
                                    linnet_session** session) {
  return guarded(__func__, [&] {
    auto& result = result_argument(session, "session");
    const auto given = read_options(options, LINNET_SESSION_OPTIONS_INIT);
    auto object = std::make_shared<SessionObject>(model_of(model), allocator_of(given.allocator));
    object->set_seed(given.seed);
    object->profiler = profiler_of(given.profiler);
    result = publish(std::move(object));
  });
}

linnet_status linnet_session_destroy(linnet_session* session) {
  return guarded(__func__, [&] { retire<SessionObject>(session); });
}

linnet_status linnet_session_output_count(const linnet_session* session, size_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = lookup<SessionObject>(session)->output_count;
  });
}

linnet_status linnet_session_set_seed(linnet_session* session, uint64_t seed) {
  return guarded(__func__, [&] { SessionUse(session)->set_seed(seed); });
}

linnet_status linnet_session_set_profiler(linnet_session* session, linnet_profiler* profiler) {
  return guarded(__func__, [&] { SessionUse(session)->profiler = profiler_of(profiler); });
}

linnet_status linnet_session_set_urgency(linnet_session* session, linnet_priority priority,
                                         double deadline_ms) {
  return guarded(__func__, [&] {
    const SessionUse use(session);
    urgency_of(priority, deadline_ms);  // checks them
    use->priority = priority;
    use->deadline_ms = deadline_ms;
  });
}

linnet_status linnet_session_cancel(linnet_session* session) {
  return guarded(__func__, [&] { lookup<SessionObject>(session)->set_cancelled(true); });
}

linnet_status linnet_session_resume(linnet_session* session) {
  return guarded(__func__, [&] { lookup<SessionObject>(session)->set_cancelled(false); });
}

linnet_status linnet_session_run(linnet_session* session, const linnet_named_tensor* inputs,
                                 size_t input_count, const char* const* output_names,
                                 size_t output_count, linnet_tensor** outputs) {
  return guarded(__func__, [&] {
    const std::span<linnet_tensor*> results = array_argument(outputs, output_count, "outputs");
    std::ranges::fill(results, nullptr);
    const SessionUse use(session);
    use->follow();
    const std::vector<size_t> chosen = chosen_outputs(*use->model, output_names, output_count);
    const Inputs given(*use->model, inputs, input_count);
    publish_copies(run(*use, given), chosen, results);
  });
}

linnet_status linnet_session_run_values(linnet_session* session, const linnet_named_value* inputs,
                                        size_t input_count, linnet_named_value* outputs,
                                        size_t output_count) {
  return guarded(__func__, [&] {
    const std::span results = array_argument(outputs, output_count, "outputs");
    for (linnet_named_value& result : results) result = {.name = result.name};
    const SessionUse use(session);
    use->follow();
    std::vector<size_t> chosen;
    for (const linnet_named_value& result : results) {
      chosen.push_back(any_output_index(*use->model, result.name));
    }
    const Inputs given(*use->model, inputs, input_count);
    publish_copies(run(*use, given), chosen, results);
  });
}

linnet_status linnet_session_run_into(linnet_session* session, const linnet_named_tensor* inputs,
                                      size_t input_count, const linnet_named_tensor* outputs,
                                      size_t output_count) {
  return guarded(__func__, [&] {
    const SessionUse use(session);
    use->follow();
    const std::vector<Target> targets =
        targets_of(*use->model, array_argument(outputs, output_count, "outputs"));
    const Inputs given(*use->model, inputs, input_count);
    store(*use->model, run(*use, given), targets);
  });
}

linnet_status linnet_session_run_bound(linnet_session* session, const linnet_bound_tensor* inputs,
                                       size_t input_count, const linnet_bound_tensor* outputs,
                                       size_t output_count) {
  return guarded(__func__, [&] {
    const SessionUse use(session);
    use->follow();
    const BoundTensors sources(inputs, input_count, "inputs");
    const BoundTensors results(outputs, output_count, "outputs");
    const std::vector<Target> targets = targets_of(*use->model, results.on_host);
    const Inputs given(*use->model, sources.on_host.data(), sources.on_host.size());
    use->stream.reset();
    const auto work = [&] {
      return use->runner->run(given.named(), sources.resident, results.resident);
    };
    store(*use->model, compute(*use, "run", work), targets);
  });
}

linnet_status linnet_session_start_stream(linnet_session* session,
                                          const linnet_named_tensor* inputs, size_t input_count,
                                          linnet_output_stream_info* info) {
  return guarded(__func__, [&] {
    linnet_output_stream_info unwanted = LINNET_OUTPUT_STREAM_INFO_INIT;
    const StructResult result(info != nullptr ? info : &unwanted, "info");
    const SessionUse use(session);
    use->stream.reset();
    use->follow();
    if (!use->model->outputs().empty()) check_is_tensor(*use->model, use->model->outputs().front());
    const Inputs given(*use->model, inputs, input_count);
    use->stream = compute(*use, "start stream", [&] { return use->runner->stream(given.named()); });
    result.set({.axis = use->stream->axis(),
                .length = use->stream->length(),
                .is_incremental = use->stream->is_incremental()});
  });
}

linnet_status linnet_session_read_stream(linnet_session* session, int64_t positions,
                                         linnet_tensor** piece) {
  return guarded(__func__, [&] {
    auto& result = result_argument(piece, "piece");
    const SessionUse use(session);
    if (positions < 1) fail(kInvalid, "'positions' is {}, and must be at least 1", positions);
    if (!use->stream) fail(kInvalid, "the session has no stream; call linnet_session_start_stream");
    if (use->stream->done()) return;
    // Out of the session meanwhile, so that a failure ends it and no piece is skipped.
    OutputStream stream = *std::exchange(use->stream, std::nullopt);
    result = new_tensor_copy(compute(*use, "read stream", [&] { return stream.next(positions); }));
    use->stream = std::move(stream);
  });
}
