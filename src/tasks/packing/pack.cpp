#include "tasks/packing/pack.h"

#include <algorithm>
#include <iterator>

#include "base/log.h"
#include "base/os/file.h"
#include "base/output_file.h"
#include "base/temporary_name.h"
#include "base/unicode.h"
#include "formats/lef/reader.h"
#include "tasks/packing/calibrate.h"
#include "tasks/packing/sources.h"
#include "tasks/packing/trial.h"
#include "tasks/packing/weight_coding.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;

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

// A model on its way into a file.
class Packing {
 public:
  explicit Packing(const PackOptions& options)
      : options_(options), package_(open_package(options.model)) {
    add_own_words(package_, options);
    report_ = {package_.manifest().task, package_.original_bytes};
    if (options.calibration) check_can_calibrate(package_, options);
    if (options.measures) trial_ = start_trial(package_, options);
    if (options.calibration) {
      report_.notes.push_back(calibrate(package_, calibration_samples(), options.engine.threads));
    }
    std::ranges::move(code_weights(package_, options), std::back_inserter(report_.notes));
    if (options.calibration) package_.metadata["quantization"] = "static-int8";
  }

  void write(lef::Writer& writer) {
    package_.write(writer);
    report_.file = writer.commit();
    report_.metadata = package_.metadata;
    package_ = {};  // which makes room for the trial
  }

  void measure(std::shared_ptr<const lef::Reader> file) {
    if (!trial_) return;
    const ModelPath folder = folder_of(std::move(file));
    report_.distance = trial_->measure(load(subject_in(folder), options_.engine));
  }

  const PackReport& report() const { return report_; }

 private:
  Samples calibration_samples() const {
    if (trial_ && !options_.samples) return trial_->samples();
    return read_samples(options_.calibration.value(), package_,
                        *load(package_.original, options_.engine));
  }

  const PackOptions& options_;
  Package package_;
  std::optional<Trial> trial_;
  PackReport report_;
};

lef::WriteOptions write_options(const PackOptions& options) {
  return {.compress = options.compress || options.weights == "mixed"};
}

// Beside the output, whose disk has room for such files, unless that is a pipe or a device.
fs::path draft_folder(const fs::path& output) {
  std::error_code absent;
  fs::path folder = fs::weakly_canonical(fs::absolute(output), absent).parent_path();
  if (fs::is_other(output, absent) || !os::has_right(folder, os::Right::kWrite)) {
    folder = fs::temp_directory_path(absent);
  }
  return folder;
}

// The file as it was written. It stays readable once it has lost its name.
struct Draft {
  explicit Draft(const fs::path& path) {
    bytes.emplace(path);
    reader = lef::Reader::open(path);
  }

  void copy_to(OutputFile& output) const {
    constexpr size_t kAtOnce = 4 << 20;
    const std::string_view all = bytes.value().text();
    for (size_t done = 0; done < all.size(); done += kAtOnce) {
      output.write(all.substr(done, kAtOnce));
      bytes.value().release_pages();
    }
  }

  std::optional<MappedFile> bytes;
  std::shared_ptr<const lef::Reader> reader;
};

std::unique_ptr<Draft> write_draft(Packing& packing, const PackOptions& options) {
  const TemporaryName name(draft_folder(options.output));
  lef::Writer writer(name.path(), write_options(options));
  packing.write(writer);
  return std::make_unique<Draft>(name.path());
}

// A draft is tried out first, so that a fault leaves the old file in place.
PackReport pack_and_measure(const PackOptions& options) {
  OutputFile output(options.output);
  Packing packing(options);
  std::unique_ptr<Draft> draft;
  try {
    draft = write_draft(packing, options);
    packing.measure(draft->reader);
  } catch (const Error& error) {
    throw error.within(options.output.string());
  }
  draft->copy_to(output);
  output.commit();
  return packing.report();
}

}  // namespace

PackReport pack_in_memory(const PackOptions& options, const std::shared_ptr<std::string>& bytes) {
  lef::Writer writer(bytes.get(), write_options(options));
  Packing packing(options);
  packing.write(writer);
  packing.measure(lef::Reader::borrowing(options.output.string(), {*bytes, bytes}));
  return packing.report();
}

// Either way the output is opened first, so that a bad path fails early.
PackReport pack(const PackOptions& options) {
  if (options.measures) return pack_and_measure(options);
  lef::Writer writer(options.output, write_options(options));
  Packing packing(options);
  packing.write(writer);
  return packing.report();
}

}  // namespace linnet::packing
