#include <filesystem>

#include "base/convert.h"
#include "base/error.h"
#include "base/log.h"
#include "command.h"
#include "engine_flags.h"
#include "formats/container_file.h"
#include "formats/tensor_file.h"
#include "hub/resolve.h"
#include "inputs.h"
#include "output_set.h"
#include "output_summary.h"
#include "print.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

// Where one of the model's outputs goes.
struct Destination {
  size_t output;
  fs::path path;
  OutputFile* file;
};

void write_output(const Destination& destination, NamedTensor named) {
  Tensor widened;
  if (named.tensor.dtype == DType::kBF16 && !is_container(named.tensor) &&
      destination.path.extension() == ".npy") {
    warn(fmt::format("NumPy has no bfloat16, so {} holds the same values as float32",
                     destination.path.string()));
    widened = Tensor(DType::kF32, named.tensor.shape);
    convert(DType::kBF16, named.tensor.data, 1, DType::kF32, widened.data, widened.elements());
    named.tensor = widened;
  }
  write_value_file(*destination.file, destination.path, named);
}

class RunCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "An .onnx file, or a name on the hub").required();
    inputs_.declare_files(options);
    options.add("--output", outputs_, "Write an output to a .npy, .pb, .f32 or .i32 file")
        .value_name("NAME=FILE");
    options
        .add("--output-dir", output_dir_,
             "Write output_0.npy, ... there, or .pb where NumPy cannot")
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
    if (output_dir_) files.create_folder(*output_dir_);
    std::vector<Destination> destinations = open_named(model->outputs(), files);
    TraceReport report(engine_);

    Runner runner(model);
    runner.set_seed(engine_.seed);
    runner.set_trace(report.trace());
    const std::span<const TensorView> outputs = runner.run(inputs.named());

    if (output_dir_) open_numbered(outputs, files, destinations);
    for (const Destination& destination : destinations) {
      write_output(destination,
                   {model->outputs()[destination.output].name, outputs[destination.output]});
    }
    report.write();
    if (json_) {
      print_json(summary_json(*model, outputs));
    } else if (destinations.empty()) {
      print(summary_text(model->outputs(), outputs));
    }
    files.commit();
    report.commit();
    files.keep();
  }

 private:
  // Their formats follow the outputs' types, which a model may declare wrongly or not at all.
  void open_numbered(std::span<const TensorView> outputs, OutputSet& files,
                     std::vector<Destination>& destinations) const {
    for (size_t index = 0; index < outputs.size(); ++index) {
      const std::string_view extension =
          is_container(outputs[index]) ? ".pb" : tensor_file_extension(outputs[index].dtype);
      const fs::path path = fs::path(*output_dir_) / fmt::format("output_{}{}", index, extension);
      destinations.push_back({index, path, &files.open(path)});
    }
  }

  std::vector<Destination> open_named(std::span<const Port> ports, OutputSet& files) const {
    std::vector<Destination> destinations;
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
