#include "backends/npu/device.h"

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/system.h"
#include "base/own_folder.h"
#include "base/shared_library.h"

namespace linnet::npu {
namespace {

constexpr double kArrayCells = 64;

[[maybe_unused]] NpuBus open_simulator() {
  const std::string path = (own_folder() / "liblinnet_npu_simulator.so").string();
  if (!os::has_right(path, os::Right::kRead)) {
    fail(ErrorCode::kHardware,
         "this is no DE10-Nano, and the simulator is an optional part; in a checkout, run `./dev "
         "build npu`");
  }
  const SharedLibrary library({path.c_str()}, "the NPU's simulator");
  return library.find<decltype(npu_open_simulator)>("npu_open_simulator")();
}

std::shared_ptr<Device> open_board_or_simulator() {
  // Only Linux builds the board's part of the driver.
  if constexpr (os::kSystem == os::System::kLinux) {
    if (!npu_is_on_board()) return std::make_shared<Device>(open_simulator(), true);
    NpuBus bus;
    NpuError error;
    if (!npu_open_board(&bus, &error)) throw Error(ErrorCode::kHardware, error.text);
    return std::make_shared<Device>(bus, false);
  } else {
    fail(ErrorCode::kHardware, "there is no NPU on {}: the board and its simulator need Linux",
         os::system_name());
  }
}

}  // namespace

std::shared_ptr<Device> Device::open() {
  static std::mutex mutex;
  static std::weak_ptr<Device> current;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Device> device = current.lock();
  if (device) return device;
  device = open_board_or_simulator();
  current = device;
  return device;
}

Device::Device(NpuBus bus, bool is_simulated) : is_simulated_(is_simulated) {
  NpuError error;
  if (npu_start(&npu_, bus, &error)) return;
  bus.close(bus.context);
  throw Error(ErrorCode::kHardware, error.text);
}

Device::~Device() { npu_.bus.close(npu_.bus.context); }

std::string Device::describe() const {
  return fmt::format("an 8x8 int8 array at {} MHz, {}", NPU_CLOCK_HZ / 1000000,
                     is_simulated_ ? "simulated from its RTL" : "on this DE10-Nano");
}

void Device::run(const std::shared_ptr<const Bundle>& bundle, const float* inputs, size_t items,
                 float* outputs) {
  const std::lock_guard lock(mutex_);
  // The driver knows a bundle by its address, which must not come back as another's.
  if (loaded_ != bundle) npu_.bundle = nullptr;
  loaded_ = bundle;
  NpuError error;
  if (!npu_infer(&bundle->get(), &npu_, inputs, items, outputs, &error)) {
    throw Error(ErrorCode::kHardware, error.text);
  }
  multiply_adds_ += bundle->multiply_adds() * static_cast<int64_t>(items);
}

Counters Device::counters() const {
  const std::lock_guard lock(mutex_);
  return {static_cast<int64_t>(npu_.cycles), multiply_adds_, is_simulated_};
}

double Counters::utilization() const {
  return cycles > 0
             ? static_cast<double>(multiply_adds) / (kArrayCells * static_cast<double>(cycles))
             : 0;
}

double Counters::milliseconds() const { return static_cast<double>(cycles) * 1e3 / NPU_CLOCK_HZ; }

Counters read_counters() { return Device::open()->counters(); }

}  // namespace linnet::npu
