#include "engine/loaded_model.h"

#include <algorithm>

#include "base/cpu_count.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "engine/backends.h"
#include "engine/shared_threads.h"
#include "formats/onnx/answers.h"
#include "ops/registry.h"
#include "runtime/session.h"

namespace linnet {
namespace {

constexpr size_t kMaxPrograms = 8;
constexpr int64_t kMaxAnswerElements = int64_t{1} << 20;

std::vector<Port> to_ports(const std::vector<DeclaredPort>& declared) {
  std::vector<Port> ports;
  for (const DeclaredPort& port : declared) {
    if (port.has_default) continue;
    ports.push_back({port.name, port.dtype, port.shape.to_string(), port.container});
  }
  return ports;
}

// Equal for two sets of inputs just when one graph takes both.
std::string key_of(std::span<const DeclaredPort> declared, std::span<const NamedTensor> inputs) {
  std::string key;
  for (const DeclaredPort& port : inputs_for(declared, inputs))
    key += port.name + port.shape.to_string();
  return key;
}

TensorView absent_input(const DeclaredPort& port) {
  static Sequence tensor = Sequence::absent(Container::kOptional);
  static Sequence sequence = Sequence::absent(Container::kOptionalSequence);
  return view_of(port.dtype, port.container == Container::kOptional ? tensor : sequence);
}

// A session takes a container on trust.
void check_tensors(const Sequence& sequence, const DeclaredPort& port) {
  for (int64_t index = 0; index < sequence.size(); ++index) {
    if (sequence[index].dtype == port.dtype) continue;
    fail(ErrorCode::kInvalidArgument, "the input '{}' must hold {}, but its tensor {} is {}",
         port.name, name_of(port.dtype), index, sequence[index].describe());
  }
}

TensorView given_for(const DeclaredPort& port, std::span<const NamedTensor> inputs) {
  const auto count = std::ranges::count(inputs, port.name, &NamedTensor::name);
  if (count == 0 && is_optional(port.container)) return absent_input(port);
  if (count != 1) {
    fail(ErrorCode::kInvalidArgument, "the input '{}' ({}{}) is {}", port.name, name_of(port.dtype),
         port.shape.to_string(), count == 0 ? "missing" : "given more than once");
  }
  const TensorView& given = std::ranges::find(inputs, port.name, &NamedTensor::name)->tensor;
  if (is_container(given)) {
    if (port.container == Container::kNone) {
      fail(ErrorCode::kInvalidArgument, "the input '{}' must be a tensor", port.name);
    }
    check_tensors(sequence_of(given), port);
  }
  return given;
}

std::string list_names(const std::vector<Port>& ports) {
  std::string names;
  for (const Port& port : ports)
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", port.name);
  return names.empty() ? "none" : names;
}

}  // namespace

std::shared_ptr<Scheduler> scheduler_for(const ModelOptions& options) {
  if (options.scheduler != nullptr) return options.scheduler;
  if (options.threads == 0) return Scheduler::shared();
  // Whoever asks for few threads may bring threads of their own to fill the machine.
  return std::make_shared<Scheduler>(options.threads,
                                     std::max(options.threads, usable_cpu_count()));
}

ModelOptions on_cpu(ModelOptions options) {
  options.device = "cpu";
  options.precision = DType::kF32;
  return options;
}

std::optional<ModelOptions> fall_back(const ModelOptions& options, const Error& failure) {
  if (failure.code() != ErrorCode::kHardware || !options.allow_fallback || options.device == "cpu")
    return std::nullopt;
  warn(fmt::format("{}, so the CPU is used", failure.what()));
  return on_cpu(options);
}

LoadedModel::LoadedModel(std::shared_ptr<const ModelSource> source, const ModelOptions& options,
                         Tiling tiling, const LoadedModel* shares_with)
    : source_(std::move(source)),
      name_(source_->name()),
      ops_(options.ops),
      backend_(open_backend(options)),
      options_(options),
      device_(backend_->name()),
      scheduler_(scheduler_for(options)),
      compiler_(*source_, *backend_, options, tiling,
                shares_with != nullptr ? shares_with->latest_weights() : nullptr, pool().size()) {
  options_.shares_with = nullptr;
  options_.scheduler = scheduler_;
  const CompiledModel compiled = compiler_.compile({ops()});
  const ImportedModel& imported = compiled.declared;
  warnings_ = imported.warnings;
  declared_inputs_ = imported.inputs;
  inputs_ = to_ports(imported.inputs);
  outputs_ = to_ports(imported.outputs);
  if (compiled.program) add_specialization(compiled, key_of(declared_inputs_, {}));
}

std::shared_ptr<const PackedWeights> LoadedModel::latest_weights() const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(specializations_, false, &Specialization::is_question);
  return found != specializations_.end() ? found->program->weights : nullptr;
}

bool LoadedModel::leaves_device_idle() const {
  const std::lock_guard lock(mutex_);
  if (!backend_->has_device() || specializations_.empty() || specializations_.front().is_question)
    return false;
  const Program& program = *specializations_.front().program;
  return !program.accelerator &&
         std::ranges::all_of(program.steps, [](const auto& step) { return step.bodies.empty(); });
}

const LoadedModel* LoadedModel::fallback_after(const Error& failure) const {
  const std::optional<ModelOptions> options = fall_back(options_, failure);
  if (!options) return nullptr;
  const std::lock_guard lock(mutex_);
  const AllocatorScope scope(allocator_);
  if (!fallback_) fallback_ = std::make_unique<LoadedModel>(source_, *options);
  return fallback_.get();
}

const OpSet& LoadedModel::ops() const { return ops_ ? *ops_ : standard_ops(); }

int64_t LoadedModel::compilations() const {
  const std::lock_guard lock(mutex_);
  return compilations_;
}

std::vector<TensorView> LoadedModel::arrange(std::span<const NamedTensor> inputs) const {
  for (const NamedTensor& input : inputs) {
    if (std::ranges::count(declared_inputs_, input.name, &DeclaredPort::name) == 0) {
      fail(ErrorCode::kInvalidArgument, "{} has no input '{}': its inputs are {}", name_,
           input.name, list_names(inputs_));
    }
  }
  std::vector<TensorView> arranged;
  for (const DeclaredPort& port : declared_inputs_) {
    if (port.has_default && std::ranges::count(inputs, port.name, &NamedTensor::name) == 0)
      continue;
    try {
      arranged.push_back(given_for(port, inputs));
    } catch (const Error& error) {
      throw error.within(name_);
    }
  }
  return arranged;
}

std::shared_ptr<const Program> LoadedModel::program_for(std::span<const NamedTensor> inputs,
                                                        uint64_t seed, bool has_elements) const {
  std::string key = key_of(declared_inputs_, inputs);
  std::vector<Tensor> answers;
  while (true) {
    const Specialization next = find_or_add(key, inputs, answers);
    if (!next.is_question) return next.program;
    if (!has_elements) {
      fail(ErrorCode::kNotImplemented,
           "{} cannot take inputs on a device: its ranks or axes depend on their elements", name_);
    }
    const Tensor& value = answers.emplace_back(answer(next, inputs, seed));
    key += value.describe();
    key.append(value.as<char>(), value.byte_size());
  }
}

LoadedModel::Specialization LoadedModel::find_or_add(const std::string& key,
                                                     std::span<const NamedTensor> inputs,
                                                     std::span<const Tensor> answers) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(specializations_, key, &Specialization::key);
  if (found != specializations_.end()) {
    specializations_.splice(specializations_.begin(), specializations_, found);
  } else {
    const AllocatorScope scope(allocator_);
    add_specialization(compiler_.compile({ops(), inputs, answers}), key);
  }
  return specializations_.front();
}

void LoadedModel::add_specialization(const CompiledModel& compiled, std::string key) const {
  if (compiled.program == nullptr) {
    fail(ErrorCode::kModel, "{}: {} is not known", name_, compiled.declared.undecided);
  }
  specializations_.push_front({std::move(key), compiled.program, compiled.is_question});
  if (!compiled.is_question) ++compilations_;

  size_t programs = 0;
  size_t questions = 0;
  specializations_.remove_if([&](const Specialization& kept) {
    return kept.is_question ? ++questions > onnx::kMaxQuestions : ++programs > kMaxPrograms;
  });
}

Tensor LoadedModel::answer(const Specialization& question, std::span<const NamedTensor> inputs,
                           uint64_t seed) const {
  const std::vector<TensorView> arranged = arrange(inputs);
  StringPool strings;
  const StringScope scope(strings);
  Session session(question.program, pool());
  try {
    const TensorView value = session.run(arranged, {seed})[0];
    if (value.elements() > kMaxAnswerElements) {
      fail(ErrorCode::kNotImplemented,
           "a list that decides ranks or axes has more than {} entries, the limit",
           kMaxAnswerElements);
    }
    return Tensor::copy_of(value);
  } catch (const Error& error) {
    throw error.within(name_);
  }
}

}  // namespace linnet
