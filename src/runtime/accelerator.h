// What the runtime needs of a device with memory of its own. A failure of the device, such as too
// little memory, is an Error with ErrorCode::kHardware, after which the CPU may take over.
#pragma once

#include <memory>

#include "base/tensor.h"

namespace linnet {

// float32 elements that stay on a device between runs.
class DeviceTensor {
 public:
  virtual ~DeviceTensor() = default;

  virtual const Shape& shape() const = 0;

  // These copy all elements, and wait until that is done.
  virtual void write(const float* elements) = 0;
  virtual void read(float* elements) const = 0;

  virtual float* shared_elements() const = 0;  // null unless the CPU can address them
  virtual void* native_handle() const = 0;     // the driver's name for the memory, or null
};

// One Session's memory and commands on a device. The `data` of a tensor on the device is a handle
// that only this and the device's kernels understand. Commands are recorded, and run in finish().
class DeviceSession {
 public:
  virtual ~DeviceSession() = default;

  // The handle of a slot whose contents are dead, with room for so many elements.
  virtual void* room(int slot, int64_t elements) = 0;
  virtual int64_t allocations() const = 0;

  // The source is read at once.
  virtual void upload(const TensorView& source, const TensorView& on_device) = 0;
  // The target is written by finish().
  virtual void download(const TensorView& on_device, const TensorView& target) = 0;

  // The DeviceTensor must last until finish(). It may be another device's.
  virtual void copy_in(const DeviceTensor& source, const TensorView& on_device) = 0;
  virtual void copy_out(const TensorView& on_device, DeviceTensor& target) = 0;

  virtual void finish() = 0;   // runs what has been recorded, and waits
  virtual void discard() = 0;  // forgets it, as after an error
};

// What a Program holds of its device. Threads share it.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  virtual std::unique_ptr<DeviceSession> open_session() const = 0;
};

}  // namespace linnet
