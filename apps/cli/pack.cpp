#include "tasks/packing/pack.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/thread_pool.h"
#include "command.h"
#include "hub/progress.h"
#include "pack_extension.h"
#include "print.h"
#include "tasks/packing/image_samples.h"

namespace linnet::cli {
namespace {

using packing::Distance;
using packing::OutputKind;
using packing::PackReport;

struct MetadataFlag {
  const char* names;
  const char* key;
};

constexpr auto kMetadataFlags = std::to_array<MetadataFlag>({
    {"--name", "name"},
    {"--version", "version"},
    {"--author", "author"},
    {"--description", "description"},
    {"--license,--licence", "license"},
});

double share_of_source(const PackReport& report) {
  return static_cast<double>(report.file.header.file_size()) /
         static_cast<double>(report.source_bytes);
}

std::vector<std::string> names_of(const PackReport& report, lef::Entry::Kind kind) {
  std::vector<std::string> names;
  for (const lef::Entry& entry : report.file.entries) {
    if (entry.kind == kind) names.push_back(entry.name);
  }
  return names;
}

Json distance_json(const Distance& distance) {
  Json::Members members = {{"measure", distance.measure()},
                           {"value", distance.value},
                           {"samples", distance.samples},
                           {"identical", distance.is_identical}};
  if (distance.length_change) members.emplace_back("length_change", *distance.length_change);
  if (distance.agreement) members.emplace_back("agreement", *distance.agreement);
  return Json::object(members);
}

Json report_json(const PackReport& report, const std::string& output) {
  return Json::object({{"output", output},
                       {"task", name_of(report.task)},
                       {"source_bytes", report.source_bytes},
                       {"bytes", report.file.header.file_size()},
                       {"ratio", share_of_source(report)},
                       {"hash", report.file.header.hash.to_string()},
                       {"tensors", names_of(report, lef::Entry::Kind::kTensor).size()},
                       {"files", names_of(report, lef::Entry::Kind::kFile)},
                       {"metadata", Json::object({report.metadata.begin(), report.metadata.end()})},
                       {"error", report.distance ? distance_json(*report.distance) : Json()},
                       {"notes", report.notes}});
}

// The source is what the error is measured from.
void add_distance_rows(Table& rows, const Distance& distance) {
  if (distance.kind == OutputKind::kAudio) {
    rows.push_back({"log-mel error", "0 dB", fmt::format("{:.3g} dB", distance.value)});
  } else {
    rows.push_back({distance.kind == OutputKind::kLogits ? "error (KL)" : "relative error", "0",
                    fmt::format("{:.3g}", distance.value)});
  }
  if (distance.length_change) {
    rows.push_back({"length change", "0%", fmt::format("{:.2g}%", 100 * *distance.length_change)});
  }
  if (distance.agreement) {
    rows.push_back({"same best token", "100%", fmt::format("{:.3g}%", 100 * *distance.agreement)});
  }
}

std::string report_text(const PackReport& report, const std::string& output) {
  Table rows = {{"", "BEFORE", "AFTER"},
                {"size", bytes_text(report.source_bytes),
                 fmt::format("{} ({:.1f}%)", bytes_text(report.file.header.file_size()),
                             100 * share_of_source(report))}};
  if (report.distance) add_distance_rows(rows, *report.distance);
  std::string text = format_table(rows) + '\n';
  if (const std::optional<Distance>& distance = report.distance) {
    text += fmt::format("{} on {} sample{}.\n",
                        distance->is_identical ? "The outputs are identical" : "Measured",
                        distance->samples, distance->samples == 1 ? "" : "s");
  }
  for (const std::string& note : report.notes) text += on_one_line(note) + '\n';
  std::vector<std::string> files = names_of(report, lef::Entry::Kind::kFile);
  std::erase(files, Manifest::kFile);
  return text +
         on_one_line(fmt::format("Wrote {}, with {} tensors{}{}.", output,
                                 names_of(report, lef::Entry::Kind::kTensor).size(),
                                 files.empty() ? "" : " and ", join(files, ", "))) +
         '\n';
}

packing::SizeLimit parse_size(const std::string& text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({{"%", 0.01},
                                                                              {"", 1},
                                                                              {"B", 1},
                                                                              {"kB", 0x1p10},
                                                                              {"KB", 0x1p10},
                                                                              {"MB", 0x1p20},
                                                                              {"GB", 0x1p30}});
  constexpr double kLargest = 1e15;
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  std::string_view unit = end;
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  for (const auto& [name, factor] : kUnits) {
    const double amount = number * factor;
    const bool is_share = name == "%";
    if (unit == name && amount > 0 && (is_share ? amount <= 1 : 1 <= amount && amount <= kLargest))
      return {amount, is_share};
  }
  throw UsageError(
      fmt::format("--max-size takes a size such as 20%, 12MB or 800kB, not '{}'", text));
}

// A bar on a terminal, which is gone when the work ends or fails.
class LayerProgress {
 public:
  LayerProgress() = default;
  ~LayerProgress() { show(1); }
  LayerProgress(const LayerProgress&) = delete;
  LayerProgress& operator=(const LayerProgress&) = delete;

  void show(double share) {
    const bool was_drawn = std::exchange(is_drawn_, share < 1 && can_draw_bar());
    if (is_drawn_) draw_bar("measuring the layers", share);
    if (was_drawn && !is_drawn_) erase_bar();
  }

 private:
  bool is_drawn_ = false;
};

class PackCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", pack_.model, "Any model or voice that a command takes, or a PEFT adapter");
    options.add("-o,--output", output_, "The file to write").required().value_name("FILE");
    options.add("--weights", pack_.weights, "How to store the weights (default: as they are)")
        .choices({"f32", "f16", "bf16", "int8", "int4", "mixed"});
    const Option max_error =
        options.add("--max-error", pack_.max_error, "The most error that mixed weights may add")
            .range(0, 1e6);
    options.add("--max-size", max_size_, "Fit mixed weights into this size: 20%, 12MB")
        .value_name("SIZE")
        .excludes(max_error);
    options.add("--prune", pack_.prune, "Drop this share of each layer's weights, in blocks")
        .value_name("FRACTION")
        .range(0, 0.99);
    options
        .add("--calibrate", calibration_, "Use static int8, scaled for these tensors or pictures")
        .value_name("DIR");
    options.add("--image-normalize", normalization_, "How the model takes a picture's pixels")
        .choices({"zero-one", "minus-one-one", "raw-255", "imagenet"});
    options.flag("--compress,--zstd", pack_.compress, "Compress what zstd makes smaller");
    for (size_t index = 0; index < kMetadataFlags.size(); ++index) {
      const auto& [names, key] = kMetadataFlags[index];
      options.add(names, metadata_[index], fmt::format("The model's {}", key)).value_name("TEXT");
    }
    options.add("--labels", labels_, "Include these names of the model's classes")
        .value_name("FILE");
    const Option samples =
        options
            .add("--samples", samples_, "Measure the error on these tensors, texts or recordings")
            .value_name("DIR");
    options.flag("--no-measure", no_measure_, "Do not run the model to measure the error")
        .excludes(samples);
    options.add("--threads", pack_.engine.threads, "Threads to use (default: one for each core)")
        .range(0, kMaxThreads);
    options.flag("--json", json_, "Print the report as JSON");
    extension_.declare(options);
  }

  void run() override {
    if (json_ && output_ == "/dev/stdout") throw UsageError("--json needs standard output itself");
    if ((pack_.max_error || max_size_) && pack_.weights != "mixed")
      throw UsageError("--max-error and --max-size need --weights mixed");
    if (max_size_) pack_.max_size = parse_size(*max_size_);
    LayerProgress progress;
    pack_.on_progress = [&](double share) { progress.show(share); };
    pack_.output = output_;
    pack_.labels = labels_;
    pack_.samples = samples_;
    pack_.calibration = calibration_;
    if (!normalization_.empty()) pack_.metadata[vision::kNormalizationKey] = normalization_;
    pack_.measures = !no_measure_;
    for (size_t index = 0; index < kMetadataFlags.size(); ++index) {
      if (const auto& text = metadata_[index]) pack_.metadata[kMetadataFlags[index].key] = *text;
    }
    if (extension_.are_used(pack_)) return extension_.run(pack_, json_);
    const PackReport report = packing::pack(pack_);
    if (output_ == "/dev/stdout") return;
    json_ ? print_json(report_json(report, output_)) : print(report_text(report, output_));
  }

 private:
  packing::PackOptions pack_;
  std::string output_;
  std::array<std::optional<std::string>, kMetadataFlags.size()> metadata_;
  std::optional<std::string> max_size_;
  std::optional<std::string> labels_;
  std::optional<std::string> samples_;
  std::optional<std::string> calibration_;
  std::string normalization_;
  bool no_measure_ = false;
  bool json_ = false;
  PackExtensionFlags extension_;
};

}  // namespace

std::unique_ptr<Command> pack_command() { return std::make_unique<PackCommand>(); }

}  // namespace linnet::cli
