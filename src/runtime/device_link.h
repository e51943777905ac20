#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/accelerator.h"
#include "runtime/program.h"

namespace linnet {

// Inputs and outputs that the caller keeps on a device. A list is empty, or has an entry for each
// of the program's, which is null for one in the host's memory.
struct ResidentTensors {
  std::span<const DeviceTensor* const> inputs;
  std::span<DeviceTensor* const> outputs;
};

// Moves a Session's tensors between the host and a device. `tensors` are the session's own.
class DeviceLink {
 public:
  explicit DeviceLink(const Program& program);

  DeviceSession* session() const { return session_.get(); }  // null if no step is on a device

  // Once the inputs are bound. It fetches the resident ones that the host reads.
  void begin_run(const ResidentTensors& resident, std::span<TensorView> tensors);
  void transfer(const Program::Step& step, std::span<const TensorView> tensors);
  // Fills the resident outputs, unless one has the wrong shape, and waits for the device.
  void end_run(std::span<const TensorView> tensors);

  // A copy in the host's memory.
  Tensor fetch(const TensorView& on_device);

 private:
  const DeviceTensor* resident_input(int tensor) const;
  bool is_wanted_on_host(int tensor) const;

  const Program& program_;
  std::unique_ptr<DeviceSession> session_;
  ResidentTensors resident_;
  std::vector<Tensor> fetched_inputs_;
};

}  // namespace linnet
