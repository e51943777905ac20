#include "runtime/device_link.h"

#include <algorithm>

namespace linnet {

DeviceLink::DeviceLink(const Program& program)
    : program_(program),
      session_(program.accelerator ? program.accelerator->open_session() : nullptr) {}

void DeviceLink::begin_run(const ResidentTensors& resident, std::span<TensorView> tensors) {
  if (session_) session_->discard();
  resident_ = resident;
  fetched_inputs_.clear();
  for (size_t index = 0; index < resident.inputs.size(); ++index) {
    const int tensor = program_.inputs[index];
    const bool is_read = program_.tensors[tensor].is_read_on_host ||
                         std::ranges::count(program_.outputs, tensor) > 0;
    if (resident.inputs[index] == nullptr || !is_read) continue;
    const Tensor& copy = fetched_inputs_.emplace_back(DType::kF32, tensors[tensor].shape);
    resident.inputs[index]->read(copy.as<float>());
    tensors[tensor] = copy;
  }
}

const DeviceTensor* DeviceLink::resident_input(int tensor) const {
  const size_t index = std::ranges::find(program_.inputs, tensor) - program_.inputs.begin();
  return index < resident_.inputs.size() ? resident_.inputs[index] : nullptr;
}

bool DeviceLink::is_wanted_on_host(int tensor) const {
  if (resident_.outputs.empty() || program_.tensors[tensor].is_read_on_host) return true;
  for (size_t index = 0; index < program_.outputs.size(); ++index) {
    if (program_.outputs[index] == tensor && resident_.outputs[index] == nullptr) return true;
  }
  return false;
}

void DeviceLink::transfer(const Program::Step& step, std::span<const TensorView> tensors) {
  bool must_wait = false;
  for (size_t index = 0; index < step.inputs.size(); ++index) {
    const TensorView& source = tensors[step.inputs[index]];
    const TensorView& target = tensors[step.outputs[index]];
    if (source.elements() == 0) continue;
    if (step.transfer == Program::Transfer::kToHost) {
      if (!is_wanted_on_host(step.outputs[index])) continue;
      session_->download(source, target);
      must_wait = true;
    } else if (const DeviceTensor* resident = resident_input(step.inputs[index])) {
      session_->copy_in(*resident, target);
    } else {
      session_->upload(source, target);
    }
  }
  if (must_wait) session_->finish();
}

void DeviceLink::end_run(std::span<const TensorView> tensors) {
  for (size_t index = 0; index < resident_.outputs.size(); ++index) {
    const DeviceTensor* target = resident_.outputs[index];
    const TensorView& output = tensors[program_.outputs[index]];
    if (target == nullptr || (output.dtype == DType::kF32 && output.shape == target->shape()))
      continue;
    fail(ErrorCode::kInvalidArgument, "the output '{}' is {}, but its tensor is float32{}",
         program_.tensors[program_.outputs[index]].name, describe_any(output),
         target->shape().to_string());
  }
  for (size_t index = 0; index < resident_.outputs.size(); ++index) {
    const int copy = program_.device_outputs[index];
    if (resident_.outputs[index] != nullptr && copy != Program::kNone)
      session_->copy_out(tensors[copy], *resident_.outputs[index]);
  }
  if (session_) session_->finish();
  // These come last, since one may also be an input that the device had yet to read.
  for (size_t index = 0; index < resident_.outputs.size(); ++index) {
    if (resident_.outputs[index] != nullptr && program_.device_outputs[index] == Program::kNone)
      resident_.outputs[index]->write(tensors[program_.outputs[index]].as<float>());
  }
}

Tensor DeviceLink::fetch(const TensorView& on_device) {
  Tensor copy(on_device.dtype, on_device.shape);
  if (copy.elements() > 0) session_->download(on_device, copy);
  session_->finish();
  return copy;
}

}  // namespace linnet
