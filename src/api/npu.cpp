#include "linnet/npu.h"

#include <cmath>

#include "api/arguments.h"
#include "api/graphs.h"
#include "api/guard.h"
#include "base/os/file.h"
#include "formats/model_source.h"
#include "tasks/npu/compile.h"

namespace linnet::api {
namespace {

template <typename Open>
void compile_for_npu(const Open& open, const char* folder, const linnet_npu_options* options,
                     linnet_npu_report* report) {
  const StructResult result(report, "report");
  const auto given = read_options(options, linnet_npu_options LINNET_NPU_OPTIONS_INIT);
  const std::filesystem::path target = text_argument(folder, "folder");
  if (target.empty()) fail(ErrorCode::kInvalidArgument, "'folder' is empty");
  std::optional<std::filesystem::path> calibration;
  if (given.calibration != nullptr) calibration = given.calibration;
  const npu::Compiled compiled = npu::compile(open(), calibration, target);
  const NpuBundle& header = compiled.bundle->get();
  result.set({.bytes = header.file_bytes,
              .layers = header.layer_count,
              .samples = static_cast<uint64_t>(compiled.samples),
              .rows_per_job = header.job_units,
              .estimated_cycles = header.job_cycles,
              .error = compiled.samples > 0 ? compiled.error : std::nan("")});
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_npu_compile(const char* name, const char* folder,
                                 const linnet_npu_options* options, linnet_npu_report* report) {
  return guarded(__func__, [&] {
    compile_for_npu([&] { return ModelBundle::open(required(name, "name")); }, folder, options,
                    report);
  });
}

linnet_status linnet_npu_compile_graph(const linnet_graph* graph, const char* folder,
                                       const linnet_npu_options* options,
                                       linnet_npu_report* report) {
  return guarded(__func__, [&] {
    const auto open = [&] {
      const std::shared_ptr<const ModelSource> source = source_of(graph);
      // No file lies beside a graph, and none can be in this folder.
      return ModelBundle{source->name(), source, std::filesystem::path(os::kNullDevice)};
    };
    compile_for_npu(open, folder, options, report);
  });
}
