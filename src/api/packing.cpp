#include "linnet/packing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/models.h"
#include "tasks/packing/pack.h"

namespace linnet::api {
namespace {

void check_coding(const linnet_pack_options& given, std::string_view weights) {
  constexpr std::array kWeights = {"", "f32", "f16", "bf16", "int8", "int4", "mixed"};
  if (std::ranges::count(kWeights, weights) == 0) {
    fail(ErrorCode::kInvalidArgument,
         "'weights' must be f32, f16, bf16, int8, int4 or mixed, not '{:.40}'", weights);
  }
  if (!(given.prune >= 0 && given.prune < 1)) {
    fail(ErrorCode::kInvalidArgument, "'prune' must be from 0 to less than 1");
  }
  if (!std::isfinite(given.max_error) || given.max_error < 0) {
    fail(ErrorCode::kInvalidArgument, "'max_error' must be a finite number from 0");
  }
  const int limits = (given.max_error > 0 ? 1 : 0) + (given.max_bytes > 0 ? 1 : 0);
  if (limits > (weights == "mixed" ? 1 : 0)) {
    fail(ErrorCode::kInvalidArgument,
         "only one of 'max_error' and 'max_bytes' may be given, and only for mixed weights");
  }
}

packing::PackOptions pack_options(const linnet_pack_options& given) {
  packing::PackOptions options;
  if (given.weights != nullptr) options.weights = given.weights;
  check_coding(given, options.weights);
  options.prune = given.prune;
  if (given.max_error > 0) options.max_error = given.max_error;
  if (given.max_bytes > 0) {
    options.max_size = packing::SizeLimit{.amount = static_cast<double>(given.max_bytes)};
  }
  options.compress = given.compress;
  options.measures = !given.skip_measuring;
  if (given.calibration != nullptr) options.calibration = given.calibration;
  if (given.samples != nullptr) options.samples = given.samples;
  for (const auto& [key, text] :
       {std::pair("name", given.name), std::pair("version", given.version),
        std::pair("author", given.author), std::pair("description", given.description),
        std::pair("license", given.license)}) {
    if (text != nullptr) options.metadata[key] = text;
  }
  return options;
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_pack(const char* name, const char* path, const linnet_pack_options* options,
                          linnet_pack_report* report) {
  return guarded(__func__, [&] {
    const StructResult result(report, "report");
    const auto given = read_options(options, linnet_pack_options LINNET_PACK_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    packing::PackOptions chosen = pack_options(given);
    chosen.model = required(name, "name");
    chosen.output = required(path, "path");
    chosen.engine = settings.engine;
    const AllocatorScope scope(settings.allocator);
    const packing::PackReport done = packing::pack(chosen);
    result.set(
        {.source_bytes = done.source_bytes,
         .bytes = done.file.header.file_size(),
         .error = done.distance ? done.distance->value : std::numeric_limits<double>::quiet_NaN()});
  });
}
