#include "engine/devices.h"

#include <fmt/core.h>

#include "audio/sound_device.h"
#include "command.h"
#include "engine_flags.h"
#include "print.h"

namespace linnet::cli {
namespace {

struct Limits {
  std::optional<double> peak_gflops;
  std::optional<double> gigabytes_per_s;
};

void print_as_json(const CpuInfo& cpu, const Limits& limits) {
  std::vector<Json> devices;
  for (const DeviceInfo& device : list_devices()) {
    devices.push_back(Json::object(
        {{"name", device.name}, {"available", device.available}, {"detail", device.detail}}));
  }
  Json::Members members = {{"devices", devices},
                           {"isa", cpu.isa},
                           {"supported_isas", cpu.supported},
                           {"threads", cpu.threads}};
  if (limits.peak_gflops) members.emplace_back("peak_gflops", *limits.peak_gflops);
  if (limits.gigabytes_per_s) members.emplace_back("memory_gb_per_s", *limits.gigabytes_per_s);
  print_json(Json::object(members));
}

void print_as_text(const CpuInfo& cpu, const Limits& limits) {
  Table devices;
  for (const DeviceInfo& device : list_devices()) {
    devices.push_back({device.name, device.available ? "available" : "absent", device.detail});
  }
  std::string supported;
  for (const std::string& isa : cpu.supported) supported += (supported.empty() ? "" : ", ") + isa;
  Table facts = {{"instruction set", fmt::format("{} (supported: {})", cpu.isa, supported)},
                 {"threads", std::to_string(cpu.threads)}};
  if (limits.peak_gflops)
    facts.push_back({"FMA peak", fmt::format("{:.1f} GFLOP/s", *limits.peak_gflops)});
  if (limits.gigabytes_per_s)
    facts.push_back({"memory", fmt::format("{:.1f} GB/s", *limits.gigabytes_per_s)});
  print(format_table(devices) + '\n' + format_table(facts));
}

void print_sound_devices(bool json) {
  std::vector<Json> objects;
  Table table;
  for (const SoundDevice& device : list_sound_devices()) {
    const std::string direction =
        device.direction == SoundDirection::kPlayback ? "playback" : "capture";
    objects.push_back(Json::object({{"id", device.id},
                                    {"direction", direction},
                                    {"default", device.is_default},
                                    {"description", device.description}}));
    table.push_back(
        {device.id, direction + (device.is_default ? ", default" : ""), device.description});
  }
  if (json) {
    print_json(objects);
  } else {
    print(table.empty() ? "no sound devices\n" : format_table(table));
  }
}

class DevicesCommand : public Command {
 public:
  void declare(Options& options) override {
    const Option peak =
        options.flag("--peak", peak_, "Measure the CPU's peak rate of fused multiply-adds");
    const Option bandwidth =
        options.flag("--bandwidth", bandwidth_, "Measure how fast it reads memory");
    options.flag("--sound", sound_, "List the sound devices instead")
        .excludes(peak)
        .excludes(bandwidth);
    options.add("--threads", threads_, "Threads to measure those on").range(0, kMaxThreads);
    options.flag("--json", json_, "Print JSON");
  }

  void run() override {
    if (sound_) {
      print_sound_devices(json_);
      return;
    }
    CpuInfo cpu = describe_cpu();
    if (threads_ > 0) cpu.threads = threads_;
    Limits limits;
    if (peak_) limits.peak_gflops = measure_peak_gflops(cpu.threads);
    if (bandwidth_) limits.gigabytes_per_s = measure_bandwidth(cpu.threads);
    if (json_) {
      print_as_json(cpu, limits);
    } else {
      print_as_text(cpu, limits);
    }
  }

 private:
  bool peak_ = false;
  bool bandwidth_ = false;
  bool sound_ = false;
  int threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace linnet::cli
