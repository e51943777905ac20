#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/convert.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strided.h"
#include "batch.h"
#include "blueprint_ports.h"
#include "command.h"
#include "engine/open_source.h"
#include "engine/shared_threads.h"
#include "engine_flags.h"
#include "extension_flags.h"
#include "formats/container_file.h"
#include "formats/tensor_file.h"
#include "hub/resolve.h"
#include "image_flags.h"
#include "inputs.h"
#include "output_set.h"
#include "output_summary.h"
#include "print.h"
#include "runtime/scheduler.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kAllTokens = std::numeric_limits<int>::min();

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

// Position `index` along the axis before the last, which is dropped.
Tensor row_of(const NamedTensor& output, int64_t index) {
  const TensorView& whole = output.tensor;
  const size_t axis = whole.shape.rank() - 2;
  const int64_t rows = whole.shape[axis];
  if (index < -rows || index >= rows) {
    fail(ErrorCode::kInvalidArgument, "--last-token is {}, but the output '{}' has {} positions",
         index, output.name, rows);
  }
  Shape shape(std::span(whole.shape.begin(), axis));
  shape.push_back(whole.shape.back());
  Tensor row(whole.dtype, shape);
  const int64_t width = shape.back();
  const size_t size = size_of(whole.dtype);
  copy_strided(size, {whole.shape.elements(0, axis), width},
               whole.bytes() + (index < 0 ? index + rows : index) * width * size, {rows * width, 1},
               row.data, {width, 1});
  return row;
}

// Outputs of rank 2 are [batch, width] beside those of a sequence, and otherwise [time, width].
std::vector<Tensor> at_token(std::span<const TensorView> outputs, std::span<const Port> ports,
                             int64_t index) {
  const auto rank_of = [](const TensorView& output) {
    return is_container(output) ? 0 : output.shape.rank();
  };
  size_t highest = 0;
  for (const TensorView& output : outputs) highest = std::max(highest, rank_of(output));
  if (highest < 2) {
    fail(ErrorCode::kInvalidArgument, "--last-token needs an output with a row for each token");
  }
  std::vector<Tensor> rows;
  for (size_t at = 0; at < outputs.size(); ++at) {
    const bool has_rows = rank_of(outputs[at]) >= std::min<size_t>(highest, 3);
    rows.push_back(has_rows ? row_of({ports[at].name, outputs[at]}, index)
                            : Tensor(outputs[at], nullptr));
  }
  return rows;
}

class RunCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "An .onnx file, a model's folder, or a name on the hub")
        .required();
    inputs_.declare_files(options);
    options.add("--image", images_, "An input, as a PNG, JPEG or WebP file")
        .value_name("NAME=FILE");
    options.add("--output", outputs_, "Write an output to a .npy, .pb, .f32 or .i32 file")
        .value_name("NAME=FILE");
    options
        .add("--output-dir", output_dir_,
             "Write output_0.npy, ... there, or .pb where NumPy cannot")
        .value_name("DIR");
    options
        .add("--last-token", last_token_, "Keep only this position of each output; -1 is the last")
        .value_name("I");
    options.flag("--json", json_, "Print the summary of the outputs as JSON");
    image_.declare(options);
    extensions_.declare(options);
    engine_.declare(options);
  }

  void run() override {
    inputs_.check();
    check_assignments("--image", images_);
    check_assignments("--output", outputs_);
    const vision::ImageSettings image_settings = image_.settings();
    ModelOptions options = engine_.model_options();
    options.scheduler = scheduler_for(options);
    const fs::path path = resolve_model(model_);
    const std::optional<ModelPath> extended = extensions_.extended(path.string());
    const std::shared_ptr<const Model> model =
        Model::load(extended ? source_in(*extended) : open_source(path), options);
    const BlueprintPorts blueprint(path);
    inputs_.files = blueprint.with_input_names(inputs_.files);
    outputs_ = blueprint.with_output_names(outputs_);
    images_ = blueprint.with_input_names(images_);
    Inputs given = inputs_.read(model->inputs());
    if (!images_.empty()) add_pictures(given, *model, image_settings, options.scheduler->pool());
    const Inputs inputs = blueprint.complete(std::move(given), model->inputs());
    OutputSet files;
    if (output_dir_) files.create_folder(*output_dir_);
    std::vector<Destination> destinations = open_named(model->outputs(), files);
    TraceReport report(engine_);

    Runner runner(model);
    runner.set_seed(engine_.seed);
    runner.set_trace(report.trace());
    const std::span<const TensorView> whole = runner.run(inputs.named());
    std::vector<TensorView> outputs(whole.begin(), whole.end());
    std::vector<Tensor> rows;
    if (last_token_ != kAllTokens) {
      rows = at_token(whole, model->outputs(), last_token_);
      outputs.assign(rows.begin(), rows.end());
    }

    if (output_dir_) open_numbered(outputs, files, destinations);
    for (const Destination& destination : destinations) {
      const std::string& name = model->outputs()[destination.output].name;
      const Tensor output =
          blueprint.for_file({name, outputs[destination.output]}, destination.path);
      write_output(destination, {name, output});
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
  void add_pictures(Inputs& inputs, const Model& model, const vision::ImageSettings& settings,
                    ThreadPool& pool) const {
    const ModelBundle files = ModelBundle::open(model_);
    for (const std::string& text : images_) {
      const Assignment file = split_assignment(text, model.inputs());
      const Port& port = require_port(file, model.inputs(), "input");
      const vision::ImageInput input(vision::InputForm::of(port, files, settings.layout), &files,
                                     {}, settings);
      inputs.add(port.name, input.prepare(open_picture(file.value), &pool).tensor);
    }
  }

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
  std::vector<std::string> images_;
  ImageFlags image_;
  std::vector<std::string> outputs_;
  std::optional<std::string> output_dir_;
  int last_token_ = kAllTokens;
  bool json_ = false;
  ExtensionFlags extensions_;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace linnet::cli
