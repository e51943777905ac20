#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/thread_pool.h"
#include "engine/model.h"
#include "options.h"

namespace linnet {
class OutputFile;
}  // namespace linnet

namespace linnet::cli {

// The options of every command that runs a model.
struct EngineFlags {
  int threads = 0;
  uint64_t seed = 0;
  bool debug = false;
  std::optional<std::string> profile;
  std::string precision = "f32";
  std::string device = "cpu";
  bool vulkan = false;
  bool opengl = false;
  bool nnapi = false;
  bool no_fallback = false;
  bool no_cache = false;
  std::optional<double> max_weights_mb;

  void declare(Options& options);

  ModelOptions model_options() const;
};

// Serves --debug and --profile. Make it before the work, so that a bad path fails early.
class TraceReport {
 public:
  explicit TraceReport(const EngineFlags& flags);
  ~TraceReport();
  TraceReport(const TraceReport&) = delete;
  TraceReport& operator=(const TraceReport&) = delete;

  // For Runner::set_trace: null if neither option was given.
  Trace* trace();

  // After the last run: prints the tables and writes the profile, which appears on commit().
  void write();
  void commit();

 private:
  bool debug_;
  std::unique_ptr<OutputFile> profile_;
  Trace trace_;
};

}  // namespace linnet::cli
