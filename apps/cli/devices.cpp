#include "engine/devices.h"

#include <fmt/core.h>

#include "audio/sound_device.h"
#include "command.h"
#include "engine_flags.h"
#include "print.h"

namespace linnet::cli {
namespace {

void print_as_json(const CpuInfo& cpu, std::optional<double> peak_gflops) {
  std::vector<Json> devices;
  for (const DeviceInfo& device : list_devices()) {
    devices.push_back(Json::object(
        {{"name", device.name}, {"available", device.available}, {"detail", device.detail}}));
  }
  Json::Members members = {{"devices", devices},
                           {"isa", cpu.isa},
                           {"supported_isas", cpu.supported},
                           {"threads", cpu.threads}};
  if (peak_gflops) members.emplace_back("peak_gflops", *peak_gflops);
  print_json(Json::object(members));
}

void print_as_text(const CpuInfo& cpu, std::optional<double> peak_gflops) {
  Table devices;
  for (const DeviceInfo& device : list_devices()) {
    devices.push_back({device.name, device.available ? "available" : "absent", device.detail});
  }
  std::string supported;
  for (const std::string& isa : cpu.supported) supported += (supported.empty() ? "" : ", ") + isa;
  Table facts = {{"instruction set", fmt::format("{} (supported: {})", cpu.isa, supported)},
                 {"threads", std::to_string(cpu.threads)}};
  if (peak_gflops) facts.push_back({"FMA peak", fmt::format("{:.1f} GFLOP/s", *peak_gflops)});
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
    options.flag("--sound", sound_, "List the sound devices instead").excludes(peak);
    options.add("--threads", threads_, "Threads to measure it on").range(0, kMaxThreads);
    options.flag("--json", json_, "Print JSON");
  }

  void run() override {
    if (sound_) {
      print_sound_devices(json_);
      return;
    }
    CpuInfo cpu = describe_cpu();
    if (threads_ > 0) cpu.threads = threads_;
    std::optional<double> peak_gflops;
    if (peak_) peak_gflops = measure_peak_gflops(cpu.threads);
    if (json_) {
      print_as_json(cpu, peak_gflops);
    } else {
      print_as_text(cpu, peak_gflops);
    }
  }

 private:
  bool peak_ = false;
  bool sound_ = false;
  int threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace linnet::cli
