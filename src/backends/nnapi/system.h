#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/nnapi/api.h"

namespace linnet::nnapi {

struct Device {
  const DeviceHandle* handle = nullptr;
  std::string name;
  DeviceType type = DeviceType::kUnknown;
  int64_t level = kFirstLevel;
};

// Android's library, and those of its devices that Linnet may use. Threads share it.
class System {
 public:
  // Follows LINNET_NNAPI_LIBRARY and LINNET_NNAPI_DEVICE. Throws, with ErrorCode::kHardware, why
  // NNAPI is absent.
  static std::shared_ptr<const System> open();

  System(const std::string& library, const std::string& device);

  const Api& api() const { return api_; }

  // The best first. Empty for a library that cannot list them, and so chooses by itself.
  const std::vector<Device>& devices() const { return devices_; }

  // The highest that both the library and one of the devices have.
  int64_t level() const;

  std::string describe() const;

 private:
  Api api_;
  std::vector<Device> devices_;
};

}  // namespace linnet::nnapi
