#include "backends/nnapi/operation.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace linnet::nnapi {
namespace {

template <typename Handle>
struct Free {
  const Function<void(Handle*)>* function = nullptr;
  void operator()(Handle* handle) const { (*function)(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<Handle, Free<Handle>>;

std::string_view name_of(OperationCode code) {
  if (code == OperationCode::kFullyConnected) return "fully_connected";
  if (code == OperationCode::kDepthwiseConv2d) return "depthwise_conv_2d";
  return code == OperationCode::kGroupedConv2d ? "grouped_conv_2d" : "conv_2d";
}

// Adds operands to a model, which numbers them in order.
class OperandWriter {
 public:
  OperandWriter(const Api& api, ModelHandle* model) : api_(api), model_(model) {}

  uint32_t count() const { return count_; }

  uint32_t add_tensor(const Shape& shape, const TensorView* constant = nullptr) {
    check_size(shape);
    const std::vector<uint32_t> sizes(shape.begin(), shape.end());
    const OperandType type = {OperandCode::kTensorFloat32, static_cast<uint32_t>(sizes.size()),
                              sizes.data()};
    return constant != nullptr ? add(type, constant->data, constant->byte_size()) : add(type);
  }

  void add_integer(int32_t value) { add({OperandCode::kInt32}, &value, sizeof value); }
  void add_flag(bool value) { add({OperandCode::kBool}, &value, sizeof value); }

 private:
  uint32_t add(const OperandType& type, const void* value = nullptr, size_t bytes = 0) {
    api_.add_operand(model_, &type);
    if (value != nullptr) api_.set_value(model_, static_cast<int32_t>(count_), value, bytes);
    return count_++;
  }

  const Api& api_;
  ModelHandle* model_;
  uint32_t count_ = 0;
};

// The inputs after the bias. NNAPI has the width before the height.
void add_scalars(OperandWriter& writer, const Form& form, const Operands& operands) {
  if (form.code != OperationCode::kFullyConnected) {
    for (int side = 0; side < 4; ++side) writer.add_integer(0);  // the padding
    writer.add_integer(form.strides[1]);
    writer.add_integer(form.strides[0]);
  }
  if (form.code == OperationCode::kDepthwiseConv2d) {
    writer.add_integer(static_cast<int32_t>(operands.output.shape.back() / form.groups));
  }
  if (form.code == OperationCode::kGroupedConv2d) writer.add_integer(form.groups);
  writer.add_integer(static_cast<int32_t>(form.activation));

  // Merely stating the optional ones would shut out drivers before kLevelWithDevices.
  const bool is_dilated = form.dilations != std::array{1, 1};
  if (is_dilated || form.code == OperationCode::kGroupedConv2d) {
    writer.add_flag(false);  // channels first
  }
  if (is_dilated) {
    writer.add_integer(form.dilations[1]);
    writer.add_integer(form.dilations[0]);
  }
}

void compute(const Api& api, ExecutionHandle* execution) {
  if (api.compute.exists()) return api.compute(execution);
  EventHandle* event = nullptr;
  api.start_compute(execution, &event);
  const Owned<EventHandle> owner(event, {&api.free_event});
  api.wait(event);
}

}  // namespace

void check_size(const Shape& shape) {
  // The API counts bytes in 32 bits, and some drivers with a sign.
  constexpr double kMaxBytes = INT32_MAX;
  double bytes = sizeof(float);
  for (const int64_t size : shape) bytes *= static_cast<double>(size);
  if (bytes <= kMaxBytes) return;
  fail(ErrorCode::kHardware, "an operand of {} is past NNAPI's limit of 2 GB", shape.to_string());
}

struct Operation::Compiled {
  Shape input;
  Shape weights;
  Model model;  // outlives the compilation
  Owned<CompilationHandle> compilation;
  std::string_view device;
};

Operation::Operation(std::shared_ptr<const System> system, const Form& form,
                     std::optional<Constants> constants)
    : system_(std::move(system)), form_(form), constants_(std::move(constants)) {}

Operation::Model Operation::build_model(const Operands& operands) const {
  const Api& api = system_->api();
  ModelHandle* handle = nullptr;
  api.create_model(&handle);
  Model model(handle, {&api});

  OperandWriter writer(api, handle);
  writer.add_tensor(operands.input.shape);
  writer.add_tensor(operands.weights.shape, constants_ ? &constants_->weights : nullptr);
  writer.add_tensor(operands.bias.shape, constants_ ? &constants_->bias : nullptr);
  add_scalars(writer, form_, operands);
  std::vector<uint32_t> inputs(writer.count());
  std::iota(inputs.begin(), inputs.end(), 0);
  const uint32_t output = writer.add_tensor(operands.output.shape);

  api.add_operation(handle, form_.code, static_cast<uint32_t>(inputs.size()), inputs.data(), 1,
                    &output);
  api.identify_ports(handle, constants_ ? 1 : 3, inputs.data(), 1, &output);
  if (form_.is_relaxed) api.relax(handle, true);
  api.finish_model(handle);
  return model;
}

// Never empty. A null one leaves the choice to Android.
std::vector<const Device*> Operation::devices_for(const Model& model) const {
  if (system_->devices().empty()) return {nullptr};
  std::vector<const Device*> devices;
  for (const Device& device : system_->devices()) {
    bool is_supported = false;
    system_->api().get_support(model.get(), &device.handle, 1, &is_supported);
    if (is_supported) devices.push_back(&device);
  }
  if (!devices.empty()) return devices;
  fail(ErrorCode::kHardware, "no NNAPI device supports this {}{}{}", name_of(form_.code),
       constants_ ? "" : " with weights that vary", form_.is_relaxed ? "" : " in float32");
}

// For one device at a time, since NNAPI would not tell which of several it had taken.
std::shared_ptr<const Operation::Compiled> Operation::compile(const Operands& operands) const {
  const Api& api = system_->api();
  Model model = build_model(operands);
  const std::vector<const Device*> devices = devices_for(model);
  for (size_t index = 0;; ++index) {
    const Device* device = devices[index];
    try {
      CompilationHandle* handle = nullptr;
      if (device != nullptr) {
        api.create_compilation_for(model.get(), &device->handle, 1, &handle);
      } else {
        api.create_compilation(model.get(), &handle);
      }
      Owned<CompilationHandle> compilation(handle, {&api.free_compilation});
      api.finish_compilation(handle);
      return std::make_shared<const Compiled>(
          Compiled{operands.input.shape, operands.weights.shape, std::move(model),
                   std::move(compilation), device != nullptr ? device->name : std::string_view()});
    } catch (const Error&) {
      if (index + 1 == devices.size()) throw;
    }
  }
}

// A run shares its compilation, which may leave the list meanwhile.
std::shared_ptr<const Operation::Compiled> Operation::find_or_compile(
    const Operands& operands) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(compiled_, [&](const auto& kept) {
    return kept->input == operands.input.shape && kept->weights == operands.weights.shape;
  });
  if (found != compiled_.end()) {
    compiled_.splice(compiled_.begin(), compiled_, found);
  } else {
    if (compiled_.size() == kMaxCompilations) compiled_.pop_back();
    compiled_.push_front(compile(operands));
  }
  return compiled_.front();
}

void Operation::check_support(const Operands& operands) const {
  devices_for(build_model(operands));
}

void Operation::prepare(const Operands& operands) const { find_or_compile(operands); }

void Operation::run(const Operands& operands, Report& report) const {
  const Api& api = system_->api();
  const std::shared_ptr<const Compiled> compiled = find_or_compile(operands);
  ExecutionHandle* execution = nullptr;
  api.create_execution(compiled->compilation.get(), &execution);
  const Owned<ExecutionHandle> owner(execution, {&api.free_execution});
  const std::array inputs = {&operands.input, &operands.weights, &operands.bias};
  for (int32_t index = 0; index < (constants_ ? 1 : 3); ++index) {
    api.set_input(execution, index, nullptr, inputs[index]->data, inputs[index]->byte_size());
  }
  api.set_output(execution, 0, nullptr, operands.output.data, operands.output.byte_size());
  compute(api, execution);

  const int64_t depth = operands.weights.elements() / operands.bias.elements();
  report.operation = name_of(form_.code);
  report.device = compiled->device;
  report.executed_flops += 2 * static_cast<double>(operands.output.elements() * depth);
}

}  // namespace linnet::nnapi
