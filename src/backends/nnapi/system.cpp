#include "backends/nnapi/system.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "base/environment.h"

namespace linnet::nnapi {
namespace {

SharedLibrary open_library(const std::string& name) {
  try {
    return {{name.c_str()}, "NNAPI"};
  } catch (const Error&) {
    fail(ErrorCode::kHardware, "{} cannot be loaded; NNAPI is part of Android 8.1 and later", name);
  }
}

std::vector<Device> all_devices(const Api& api) {
  uint32_t count = 0;
  api.count_devices(&count);
  std::vector<Device> devices;
  for (uint32_t index = 0; index < count; ++index) {
    DeviceHandle* handle = nullptr;
    api.get_device(index, &handle);
    const char* name = "";
    api.get_name(handle, &name);
    Device& device = devices.emplace_back(Device{handle, name});
    api.get_type(handle, &device.type);
    api.get_level(handle, &device.level);
  }
  return devices;
}

// Linnet's own kernels are the better use of the processor.
bool is_software(const Device& device) {
  return device.type == DeviceType::kCpu || device.name == "nnapi-reference";
}

std::string_view kind_of(const Device& device) {
  if (device.type == DeviceType::kAccelerator) return "accelerator";
  if (device.type == DeviceType::kGpu) return "GPU";
  return is_software(device) ? "CPU" : "other";
}

std::string list(const std::vector<Device>& devices) {
  std::string text;
  for (const Device& device : devices) {
    text += fmt::format("{}{} ({}, level {})", text.empty() ? "" : ", ", device.name,
                        kind_of(device), device.level);
  }
  return text.empty() ? "none" : text;
}

}  // namespace

std::shared_ptr<const System> System::open() {
  const std::string library = environment("LINNET_NNAPI_LIBRARY");
  return std::make_shared<const System>(library.empty() ? "libneuralnetworks.so" : library,
                                        environment("LINNET_NNAPI_DEVICE"));
}

System::System(const std::string& library, const std::string& device)
    : api_{open_library(library)} {
  if (!api_.create_model.exists()) fail(ErrorCode::kHardware, "{} is not NNAPI's library", library);
  if (!api_.count_devices.exists()) {
    if (device.empty()) return;
    fail(ErrorCode::kHardware,
         "LINNET_NNAPI_DEVICE is set, but a choice of device needs Android 10");
  }
  const std::vector<Device> all = all_devices(api_);
  for (const Device& one : all) {
    if (device.empty() ? !is_software(one) : one.name == device) devices_.push_back(one);
  }
  if (devices_.empty()) {
    fail(ErrorCode::kHardware, "NNAPI has no {}; LINNET_NNAPI_DEVICE may name one that it has: {}",
         device.empty() ? "device besides the CPU" : fmt::format("device '{}'", device), list(all));
  }
  // The types are numbered from unknown up to accelerator.
  std::ranges::sort(devices_, std::greater(), &Device::type);
}

int64_t System::level() const {
  if (devices_.empty()) return api_.relax.exists() ? kLevelWithHalves : kFirstLevel;
  return std::ranges::max_element(devices_, {}, &Device::level)->level;
}

std::string System::describe() const {
  if (!devices_.empty()) return list(devices_);
  return fmt::format("level {}, at which Android chooses the device, and may choose the CPU",
                     level());
}

}  // namespace linnet::nnapi
