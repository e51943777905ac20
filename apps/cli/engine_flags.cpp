#include "engine_flags.h"

#include <cstdio>

#include "base/error.h"
#include "base/output_file.h"
#include "engine/devices.h"
#include "runtime/trace_formats.h"

namespace linnet::cli {

void EngineFlags::declare(Options& options) {
  std::vector<std::string> devices = device_names();
  devices.emplace_back("auto");

  options.add("--threads", threads, "Threads to use (default: one for each usable core)")
      .range(0, kMaxThreads);
  options.add("--seed", seed, "Seed of all random numbers (default: 0)");
  options.flag("--debug", debug, "Print each node's time, backend and kernel on stderr");
  options.add("--profile", profile, "Write a trace for Perfetto, and print a summary on stderr")
      .value_name("FILE");
  options
      .add("--precision", precision,
           precision.empty() ? "Type in which to store the weights (default: the file's)"
                             : "Precision of a device's products (default: f32)")
      .choices({"f32", "f16", "bf16"});
  std::vector<Option> ways = {
      options.add("--device", device, "Where to run (default: cpu); see `linnet devices`")
          .choices(devices),
      options.flag("--vulkan", vulkan, "Short for --device vulkan"),
      options.flag("--opengl", opengl, "Short for --device opengl"),
      options.flag("--nnapi", nnapi, "Short for --device nnapi"),
  };
  for (size_t first = 0; first < ways.size(); ++first) {
    for (size_t second = 0; second < first; ++second) ways[first].excludes(ways[second]);
  }
  options.flag("--no-fallback", no_fallback,
               "Run every product on the device or fail, in place of using the CPU");
  options.flag("--no-cache", no_cache, "Neither use nor fill the cache of compiled models");
  options
      .add("--max-weights-mb", max_weights_mb,
           "Keep at most so much of each model's weights in memory, and stream the rest")
      .range(0.01, 1e9)
      .value_name("MB");
}

ModelOptions EngineFlags::model_options() const {
  ModelOptions options{.device = device, .allow_fallback = !no_fallback, .threads = threads};
  if (precision == "f16") options.precision = DType::kF16;
  if (precision == "bf16") options.precision = DType::kBF16;
  options.uses_cache = !no_cache;
  options.max_weight_bytes = static_cast<int64_t>(max_weights_mb.value_or(0) * (1 << 20));
  if (vulkan) options.device = "vulkan";
  if (opengl) options.device = "opengl";
  if (nnapi) options.device = "nnapi";
  return options;
}

TraceReport::TraceReport(const EngineFlags& flags) : debug_(flags.debug) {
  if (flags.profile) profile_ = std::make_unique<OutputFile>(*flags.profile);
}

TraceReport::~TraceReport() = default;

Trace* TraceReport::trace() { return debug_ || profile_ ? &trace_ : nullptr; }

void TraceReport::write() {
  if (debug_) std::fputs(trace_table(trace_).c_str(), stderr);
  if (!profile_) return;
  profile_->write(trace_json(trace_).text() + '\n');
  if (!debug_) std::fputs(trace_summary(trace_, "--debug").c_str(), stderr);
}

void TraceReport::commit() {
  if (profile_) profile_->commit();
}

}  // namespace linnet::cli
