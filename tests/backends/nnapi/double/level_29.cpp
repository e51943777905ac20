// What Android 10 adds: devices, and computing without an event.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "double.h"

namespace nnapi_double {
namespace {

[[maybe_unused]] const bool kHasLevel29 = raise_library_level(29);

constexpr int32_t kCpu = 2;
constexpr int32_t kGpu = 3;
constexpr int32_t kAccelerator = 4;

std::array<Device, 4> known_devices = {{
    {"nnapi-reference", kCpu, 29},
    {"double-npu", kAccelerator, 29},
    {"double-old-gpu", kGpu, 27},
    {"double-half-npu", kAccelerator, 29, true},
}};

std::vector<Device*> present_devices() {
  const char* names = std::getenv("NNAPI_DOUBLE_DEVICES");
  std::istringstream list(names != nullptr ? names : "nnapi-reference,double-npu");
  std::vector<Device*> devices;
  for (std::string name; std::getline(list, name, ',');) {
    for (Device& device : known_devices) {
      if (name == device.name) devices.push_back(&device);
    }
  }
  return devices;
}

void require_device(const Device* device) {
  require_pointer(device);
  require(std::ranges::count(present_devices(), device) > 0, kBadData, "there is no such device");
}

bool supports(const Device& device, const Model& model) {
  if (device.needs_halves && (!model.is_relaxed || model.inputs.size() > 1)) return false;
  return check_signature(model, *model.operation) <= device.level;
}

// Null if none of them supports it.
const Device* first_supporter(const Model* model, const Device* const* devices, uint32_t count) {
  require_finished(model);
  require_pointer(static_cast<const void*>(devices));
  require(count > 0, kBadData, "the list of devices is empty");
  const Device* found = nullptr;
  for (uint32_t index = 0; index < count; ++index) {
    require_device(devices[index]);
    require(std::count(devices, devices + count, devices[index]) == 1, kBadData,
            "a device is listed twice");
    if (found == nullptr && supports(*devices[index], *model)) found = devices[index];
  }
  return found;
}

template <typename Field>
int get_field(const char* function, const Device* device, Field Device::* field, Field* value) {
  return guarded(function, [&](Lock&) {
    require_device(device);
    require_pointer(static_cast<const void*>(value));
    *value = device->*field;
  });
}

}  // namespace

extern "C" {

int ANeuralNetworks_getDeviceCount(uint32_t* count) {
  return guarded(__func__, [&](Lock&) {
    require_pointer(count);
    *count = static_cast<uint32_t>(present_devices().size());
  });
}

int ANeuralNetworks_getDevice(uint32_t index, Device** device) {
  return guarded(__func__, [&](Lock&) {
    require_pointer(static_cast<const void*>(device));
    require(index < present_devices().size(), kBadData, "there is no such device");
    *device = present_devices()[index];
  });
}

int ANeuralNetworksDevice_getName(const Device* device, const char** name) {
  return get_field(__func__, device, &Device::name, name);
}

int ANeuralNetworksDevice_getType(const Device* device, int32_t* type) {
  return get_field(__func__, device, &Device::type, type);
}

int ANeuralNetworksDevice_getFeatureLevel(const Device* device, int64_t* level) {
  return get_field(__func__, device, &Device::level, level);
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const Model* model,
                                                          const Device* const* devices,
                                                          uint32_t count, bool* supported) {
  return guarded(__func__, [&](Lock&) {
    require_pointer(supported);
    *supported = first_supporter(model, devices, count) != nullptr;
  });
}

int ANeuralNetworksCompilation_createForDevices(Model* model, const Device* const* devices,
                                                uint32_t count, Compilation** compilation) {
  return guarded(__func__, [&](Lock&) {
    const Device* device = first_supporter(model, devices, count);
    create_compilation({model, device != nullptr ? device->name : "none", device != nullptr},
                       compilation);
  });
}

int ANeuralNetworksExecution_compute(Execution* execution) {
  return guarded(__func__, [&](Lock& lock) {
    start(execution);
    complete(execution, lock);
  });
}

}  // extern "C"
}  // namespace nnapi_double
