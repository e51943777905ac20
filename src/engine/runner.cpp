#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "engine/loaded_model.h"
#include "engine/model.h"
#include "runtime/stream.h"

namespace linnet {
namespace {

// An entry for each of the model's outputs.
std::vector<DeviceTensor*> in_order(std::span<const ResidentTensor> outputs,
                                    const LoadedModel& model) {
  std::vector<DeviceTensor*> ordered(model.outputs().size());
  for (const auto& [name, tensor] : outputs) {
    const auto port = std::ranges::find(model.outputs(), name, &Port::name);
    if (port == model.outputs().end()) {
      fail(ErrorCode::kInvalidArgument, "{} has no output '{}'", model.name(), name);
    }
    if (std::exchange(ordered[port - model.outputs().begin()], tensor) != nullptr) {
      fail(ErrorCode::kInvalidArgument, "the output '{}' is given more than once", name);
    }
  }
  return ordered;
}

}  // namespace

struct Runner::State {
  State(std::shared_ptr<const Model> owner, const LoadedModel& loaded)
      : keep_alive(std::move(owner)), model(&loaded), job(loaded.scheduler()) {
    options.job = &job;
  }

  // Readies the session for these inputs, and returns them in the model's order.
  std::vector<TensorView> prepare(std::span<const NamedTensor> inputs, bool has_elements = true) {
    std::vector<TensorView> arranged = model->arrange(inputs);
    std::shared_ptr<const Program> program = model->program_for(inputs, options.seed, has_elements);
    if (!stream || &session->program() != program.get()) {
      earlier_allocations = allocations();
      ++stream_number;
      stream.reset();
      session = std::make_unique<Session>(std::move(program), model->pool());
      stream = std::make_unique<Stream>(*session);
    }
    strings.clear();
    return arranged;
  }

  template <typename Work>
  auto in_turn(const Work& work) {
    const Job::Turn turn(job);
    const StringScope scope(strings);
    try {
      return work();
    } catch (const Error& error) {
      throw error.within(model->name());
    }
  }

  // A run changes no input but a cache, whose new rows are only written again.
  template <typename Work>
  auto with_fallback(const Work& work) {
    try {
      return work();
    } catch (const Error& error) {
      const LoadedModel* on_cpu = model->fallback_after(error);
      if (on_cpu == nullptr) throw;
      model = on_cpu;
    }
    return work();
  }

  int64_t allocations() const {
    return earlier_allocations + (stream ? session->allocations() + stream->allocations() : 0);
  }

  std::shared_ptr<const Model> keep_alive;
  const LoadedModel* model;  // the one on the CPU, once the device has failed
  Job job;
  std::unique_ptr<Session> session;
  std::unique_ptr<Stream> stream;
  uint64_t stream_number = 0;  // that of the OutputStream which may go on
  RunOptions options;
  StringPool strings;               // those that the last run made
  int64_t earlier_allocations = 0;  // by sessions for other programs
};

Runner::Runner(std::shared_ptr<const Model> model) {
  const LoadedModel& loaded = *model->loaded_;
  state_ = std::make_shared<State>(std::move(model), loaded);
}

Runner::~Runner() = default;

void Runner::set_seed(uint64_t seed) { state_->options.seed = seed; }

void Runner::set_trace(Trace* trace) { state_->options.trace = trace; }

Job& Runner::job() { return state_->job; }

int64_t Runner::allocations() const { return state_->allocations(); }

std::span<const TensorView> Runner::run(std::span<const NamedTensor> inputs) {
  return state_->with_fallback([&] {
    const std::vector<TensorView> arranged = state_->prepare(inputs);
    return state_->in_turn([&] { return state_->session->run(arranged, state_->options); });
  });
}

std::span<const TensorView> Runner::run(std::span<const NamedTensor> inputs,
                                        std::span<const ResidentTensor> resident_inputs,
                                        std::span<const ResidentTensor> resident_outputs) {
  // Such a view's `data` only tells which tensor it stands for.
  std::vector<NamedTensor> all(inputs.begin(), inputs.end());
  for (const auto& [name, tensor] : resident_inputs)
    all.push_back({name, {DType::kF32, tensor->shape(), tensor}});
  const std::vector<DeviceTensor*> outputs = in_order(resident_outputs, *state_->model);
  return state_->with_fallback([&] {
    const std::vector<TensorView> arranged =
        state_->prepare(all, /*has_elements=*/resident_inputs.empty());
    std::vector<const DeviceTensor*> sources;
    for (const TensorView& input : arranged) {
      const auto found = std::ranges::find(resident_inputs, input.data, &ResidentTensor::tensor);
      sources.push_back(found != resident_inputs.end() ? found->tensor : nullptr);
    }
    RunOptions options = state_->options;
    options.resident = {sources, outputs};
    return state_->in_turn([&] { return state_->session->run(arranged, options); });
  });
}

OutputStream Runner::stream(std::span<const NamedTensor> inputs) {
  state_->with_fallback([&] {
    const std::vector<TensorView> arranged = state_->prepare(inputs);
    ++state_->stream_number;
    state_->in_turn([&] { state_->stream->start(arranged, state_->options); });
  });
  return OutputStream(state_);
}

OutputStream::OutputStream(std::shared_ptr<Runner::State> state)
    : state_(std::move(state)),
      number_(state_->stream_number),
      shape_(state_->stream->shape()),
      axis_(state_->session->program().stream.axis),
      length_(state_->stream->length()),
      is_incremental_(state_->session->program().stream.defers_products) {}

std::optional<TensorView> OutputStream::further_output(size_t index) const {
  if (number_ != state_->stream_number) return std::nullopt;
  return state_->session->head_output(index);
}

TensorView OutputStream::next(int64_t positions) {
  if (number_ != state_->stream_number) {
    fail(ErrorCode::kInvalidArgument,
         "this stream of {} has ended: it failed, or another took its place",
         state_->model->name());
  }
  if (positions < 1) {
    fail(ErrorCode::kInvalidArgument, "a piece needs at least one position, not {}", positions);
  }
  ++state_->stream_number;  // stays so if the piece fails
  const TensorView piece =
      state_->in_turn([&] { return state_->stream->next(positions, state_->options); });
  --state_->stream_number;
  position_ = state_->stream->position();
  return piece;
}

}  // namespace linnet
