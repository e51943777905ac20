#include "engine/loaded_model.h"

#include <algorithm>

#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "ops/registry.h"

namespace linnet {
namespace {

constexpr size_t kMaxSpecializations = 8;

std::vector<Port> to_ports(const std::vector<DeclaredTensor>& declared) {
  std::vector<Port> ports;
  ports.reserve(declared.size());
  for (const DeclaredTensor& port : declared) ports.push_back({port.name, port.dtype, port.shape});
  return ports;
}

// Equal for two sets of inputs just when they agree in all that `needed` lists.
std::string key_of(const std::vector<NeededInput>& needed, std::span<const NamedTensor> inputs) {
  std::string key;
  for (const NeededInput& need : needed) {
    const TensorView& tensor = std::ranges::find(inputs, need.name, &NamedTensor::name)->tensor;
    key += tensor.describe();
    if (need.elements && tensor.elements() > 0) key.append(tensor.as<char>(), tensor.byte_size());
  }
  return key;
}

std::string list_names(const std::vector<Port>& ports) {
  std::string names;
  for (const Port& port : ports)
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", port.name);
  return names.empty() ? "none" : names;
}

}  // namespace

LoadedModel::LoadedModel(std::filesystem::path path, const ModelOptions& options, Tiling tiling)
    : path_(std::move(path)),
      backend_(open_backend(options.device, options.allow_fallback)),
      tiling_(tiling),
      device_(backend_->name()),
      pool_(options.threads) {
  ImportedModel imported = import_onnx(path_, standard_ops());
  warnings_ = imported.warnings;
  inputs_ = to_ports(imported.inputs);
  outputs_ = to_ports(imported.outputs);
  if (imported.graph) add_specialization(std::move(imported), {});
}

int64_t LoadedModel::compilations() const {
  const std::lock_guard lock(mutex_);
  return compilations_;
}

std::vector<TensorView> LoadedModel::arrange(std::span<const NamedTensor> inputs) const {
  for (const NamedTensor& input : inputs) {
    if (std::ranges::count(inputs_, input.name, &Port::name) == 0) {
      fail(ErrorCode::kInvalidArgument, "{} has no input '{}': its inputs are {}", path_.string(),
           input.name, list_names(inputs_));
    }
  }
  std::vector<TensorView> arranged;
  for (const Port& port : inputs_) {
    const auto count = std::ranges::count(inputs, port.name, &NamedTensor::name);
    if (count != 1) {
      fail(ErrorCode::kInvalidArgument, "{}: the input '{}' ({}{}) is {}", path_.string(),
           port.name, name_of(port.dtype), port.shape,
           count == 0 ? "missing" : "given more than once");
    }
    arranged.push_back(std::ranges::find(inputs, port.name, &NamedTensor::name)->tensor);
  }
  return arranged;
}

std::shared_ptr<const Program> LoadedModel::program_for(std::span<const NamedTensor> inputs) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(specializations_, [&](const Specialization& candidate) {
    return candidate.key == key_of(candidate.needed, inputs);
  });
  if (found != specializations_.end()) {
    specializations_.splice(specializations_.begin(), specializations_, found);
  } else {
    add_specialization(import_onnx(path_, standard_ops(), inputs), inputs);
  }
  return specializations_.front().program;
}

void LoadedModel::add_specialization(ImportedModel imported,
                                     std::span<const NamedTensor> inputs) const {
  try {
    if (!imported.graph) fail(ErrorCode::kModel, "its shapes cannot be derived from its inputs");
    specializations_.push_front({imported.needed, key_of(imported.needed, inputs),
                                 compile(std::move(*imported.graph), *backend_, tiling_)});
  } catch (const Error& error) {
    throw error.within(path_.string());
  }
  ++compilations_;
  if (specializations_.size() > kMaxSpecializations) specializations_.pop_back();
}

}  // namespace linnet
