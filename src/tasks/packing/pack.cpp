#include "tasks/packing/pack.h"

#include <algorithm>
#include <iterator>

#include "base/log.h"
#include "base/output_file.h"
#include "base/unicode.h"
#include "formats/lef/reader.h"
#include "tasks/packing/calibrate.h"
#include "tasks/packing/sources.h"
#include "tasks/packing/trial.h"
#include "tasks/packing/weight_coding.h"

namespace linnet::packing {
namespace {

void add_own_words(Package& package, const PackOptions& options) {
  for (const auto& [key, value] : options.metadata) {
    if (!is_utf8(value)) fail(ErrorCode::kInvalidArgument, "the {} is not in UTF-8", key);
    package.metadata[key] = value;
  }
  if (!options.labels) return;
  const char* name = options.labels->extension() == ".json" ? "labels.json" : "labels.txt";
  package.files[name] = lef::Bytes::of(std::string(MappedFile(*options.labels).text()));
}

// These models run once, so they would only crowd the cache.
std::shared_ptr<const Model> load(std::shared_ptr<const ModelSource> source, ModelOptions options) {
  options.uses_cache = false;
  return Model::load(std::move(source), options);
}

// Nothing if the model does not take the usual samples, as happens with made-up tensors.
std::optional<Trial> start_trial(const Package& package, const PackOptions& options) {
  const std::shared_ptr<const Model> model = load(package.original, options.engine);
  const auto& folder = options.samples ? options.samples : options.calibration;
  try {
    return Trial(package, model, folder);
  } catch (const Error& error) {
    if (folder) throw;
    warn(
        fmt::format("the error is not measured, since the usual samples fail ({}); give a folder "
                    "of others with --samples",
                    error.what()));
    return std::nullopt;
  }
}

}  // namespace

PackReport pack_in_memory(const PackOptions& options, const std::shared_ptr<std::string>& bytes) {
  Package package = open_package(options.model);
  add_own_words(package, options);
  PackReport report = {package.manifest().task, package.original_bytes};
  if (options.calibration) check_can_calibrate(package, options);
  const std::optional<Trial> trial =
      options.measures ? start_trial(package, options) : std::nullopt;

  if (options.calibration) {
    const Samples samples =
        trial && !options.samples
            ? trial->samples()
            : read_samples(*options.calibration, package, *load(package.original, options.engine));
    report.notes.push_back(calibrate(package, samples, options.engine.threads));
  }
  std::ranges::move(code_weights(package, options), std::back_inserter(report.notes));
  if (options.calibration) package.metadata["quantization"] = "static-int8";

  lef::Writer writer(bytes.get(), {.compress = options.compress || options.weights == "mixed"});
  package.write(writer);
  report.file = writer.commit();
  report.metadata = package.metadata;
  package = {};
  if (trial) {
    const ModelPath folder = folder_of(lef::Reader::borrowing(options.output, {*bytes, bytes}));
    report.distance = trial->measure(load(subject_in(folder), options.engine));
  }
  return report;
}

PackReport pack(const PackOptions& options) {
  OutputFile output(options.output);  // first, so that a bad path fails early
  // The file is tried out in memory, so that a fault leaves the old one in place.
  const auto bytes = std::make_shared<std::string>();
  PackReport report = pack_in_memory(options, bytes);
  output.write(*bytes);
  output.commit();
  return report;
}

}  // namespace linnet::packing
