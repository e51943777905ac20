#include "backends/gpu/drivers/drivers.h"

#include <map>
#include <mutex>

#include "base/error.h"

namespace linnet::gpu {
namespace {

std::unique_ptr<Device> open_driver(std::string_view api) {
  if constexpr (kApis.front() == "webgpu") return open_webgpu();
  if (api == "cuda") return open_cuda();
  return api == "opencl" ? open_opencl() : open_wgpu(api);
}

}  // namespace

std::shared_ptr<Device> open_device(std::string_view api) {
  struct Opened {
    std::shared_ptr<Device> device;
    std::string absence;
  };
  static std::mutex mutex;
  // Never destroyed: drivers tear themselves down at exit, in an order that is not ours.
  static auto* const all = new std::map<std::string, Opened>();

  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = all->try_emplace(std::string(api));
  Opened& opened = entry->second;
  if (is_new) {
    try {
      opened.device = open_driver(api);
    } catch (const Error& error) {
      opened.absence = error.what();
    }
  }
  if (!opened.device) throw Error(ErrorCode::kHardware, opened.absence);
  return opened.device;
}

}  // namespace linnet::gpu
