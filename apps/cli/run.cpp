#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>

#include "base/convert.h"
#include "base/error.h"
#include "base/log.h"
#include "command.h"
#include "engine_flags.h"
#include "formats/tensor_file.h"
#include "hub/resolve.h"
#include "inputs.h"
#include "output_set.h"
#include "print.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kShownElements = 6;

// Where one of the model's outputs goes.
struct Destination {
  size_t output;
  fs::path path;
  OutputFile* file;
};

// Of the finite elements.
struct Statistics {
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  int64_t finite = 0;
};

Statistics statistics_of(const TensorView& tensor) {
  Statistics statistics;
  double sum = 0;
  const int64_t count = tensor.elements();
  for (int64_t index = 0; index < count; ++index) {
    const auto value = read_as<double>(tensor.dtype, tensor.data, index);
    if (!std::isfinite(value)) continue;
    statistics.min = std::min(statistics.min, value);
    statistics.max = std::max(statistics.max, value);
    sum += value;
    ++statistics.finite;
  }
  statistics.mean = sum / static_cast<double>(statistics.finite);
  return statistics;
}

std::string element_text(const TensorView& tensor, int64_t index) {
  if (is_float(tensor.dtype)) {
    return fmt::format("{:.6g}", read_as<double>(tensor.dtype, tensor.data, index));
  }
  if (is_signed_integer(tensor.dtype)) {
    return std::to_string(read_as<int64_t>(tensor.dtype, tensor.data, index));
  }
  return std::to_string(read_as<uint64_t>(tensor.dtype, tensor.data, index));
}

std::string summary_text(const TensorView& tensor) {
  std::string text = "[";
  for (int64_t index = 0; index < std::min(tensor.elements(), kShownElements); ++index) {
    text += (index > 0 ? ", " : "") + element_text(tensor, index);
  }
  if (tensor.elements() <= kShownElements) return text + "]";
  text += ", ...]";
  const Statistics statistics = statistics_of(tensor);
  if (statistics.finite > 0) {
    text += fmt::format("  min {:.6g}  max {:.6g}  mean {:.6g}", statistics.min, statistics.max,
                        statistics.mean);
  }
  if (statistics.finite < tensor.elements()) {
    text += fmt::format("  {} not finite", tensor.elements() - statistics.finite);
  }
  return text;
}

void print_summary(std::span<const Port> ports, std::span<const TensorView> outputs) {
  Table rows;
  for (size_t index = 0; index < outputs.size(); ++index) {
    rows.push_back({ports[index].name, outputs[index].describe(), summary_text(outputs[index])});
  }
  print(format_table(rows));
}

Json summary_json(const Model& model, std::span<const TensorView> outputs) {
  std::vector<Json> entries;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const TensorView& tensor = outputs[index];
    const Statistics statistics = statistics_of(tensor);
    entries.push_back(Json::object({
        {"name", model.outputs()[index].name},
        {"dtype", name_of(tensor.dtype)},
        {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
        {"min", statistics.min},
        {"max", statistics.max},
        {"mean", statistics.mean},
        {"not_finite", tensor.elements() - statistics.finite},
    }));
  }
  return Json::object({{"device", model.device()}, {"outputs", entries}});
}

void write_tensor(const Destination& destination, NamedTensor named) {
  Tensor widened;
  if (named.tensor.dtype == DType::kBF16 && destination.path.extension() == ".npy") {
    warn(fmt::format("NumPy has no bfloat16, so {} holds the same values as float32",
                     destination.path.string()));
    widened = Tensor(DType::kF32, named.tensor.shape);
    convert(DType::kBF16, named.tensor.data, 1, DType::kF32, widened.data, widened.elements());
    named.tensor = widened;
  }
  destination.file->write(tensor_file_header(destination.path, named));
  destination.file->write(std::span(named.tensor.bytes(), named.tensor.byte_size()));
}

class RunCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "An .onnx file, or a name on the hub").required();
    inputs_.declare_files(options);
    options.add("--output", outputs_, "Write an output to a .npy, .pb, .f32 or .i32 file")
        .value_name("NAME=FILE");
    options.add("--output-dir", output_dir_, "Write output_0.npy, output_1.npy, ... there")
        .value_name("DIR");
    options.flag("--json", json_, "Print the summary of the outputs as JSON");
    engine_.declare(options);
  }

  void run() override {
    inputs_.check();
    check_assignments("--output", outputs_);
    const ModelOptions options = engine_.model_options();
    const std::shared_ptr<const Model> model = Model::load(resolve_model(model_), options);
    const Inputs inputs = inputs_.read(model->inputs());
    OutputSet files;
    const std::vector<Destination> destinations = open_destinations(model->outputs(), files);
    TraceReport report(engine_);

    Runner runner(model);
    runner.set_seed(engine_.seed);
    runner.set_trace(report.trace());
    const std::span<const TensorView> outputs = runner.run(inputs.named());

    for (const Destination& destination : destinations) {
      write_tensor(destination,
                   {model->outputs()[destination.output].name, outputs[destination.output]});
    }
    report.write();
    if (json_) {
      print_json(summary_json(*model, outputs));
    } else if (destinations.empty()) {
      print_summary(model->outputs(), outputs);
    }
    files.commit();
    report.commit();
    files.keep();
  }

 private:
  std::vector<Destination> open_destinations(std::span<const Port> ports, OutputSet& files) const {
    std::vector<Destination> destinations;
    if (output_dir_) {
      files.create_folder(*output_dir_);
      for (size_t index = 0; index < ports.size(); ++index) {
        const fs::path path = fs::path(*output_dir_) / fmt::format("output_{}.npy", index);
        destinations.push_back({index, path, &files.open(path)});
      }
    }
    for (const std::string& text : outputs_) {
      const Assignment output = split_assignment(text, ports);
      const auto index = static_cast<size_t>(&require_port(output, ports, "output") - ports.data());
      destinations.push_back({index, output.value, &files.open(output.value)});
    }
    return destinations;
  }

  std::string model_;
  InputFlags inputs_;
  std::vector<std::string> outputs_;
  std::optional<std::string> output_dir_;
  bool json_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace linnet::cli
