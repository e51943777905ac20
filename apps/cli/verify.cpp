#include "engine/verify.h"

#include <limits>

#include "base/error.h"
#include "command.h"
#include "engine_flags.h"
#include "formats/lef/reader.h"
#include "hub/resolve.h"
#include "inputs.h"
#include "print.h"

namespace linnet::cli {
namespace {

Json comparison_json(const Comparison& comparison) {
  return Json::object({{"value", comparison.value},
                       {"node", comparison.node},
                       {"error", comparison.error},
                       {"problem", comparison.problem.empty() ? Json() : comparison.problem}});
}

Json report_json(const Verification& result, double tolerance) {
  std::vector<Json> outputs;
  for (const Comparison& output : result.outputs) outputs.push_back(comparison_json(output));
  const std::optional<Comparison>& first = result.first_difference;
  return Json::object({{"agrees", !first},
                       {"device", result.device},
                       {"nodes", result.nodes},
                       {"nodes_on_device", result.nodes_on_device},
                       {"tolerance", tolerance},
                       {"values_compared", result.values_compared},
                       {"outputs", outputs},
                       {"first_difference", first ? comparison_json(*first) : Json()}});
}

std::string report_text(const Verification& result, double tolerance) {
  Table rows;
  for (const Comparison& output : result.outputs) {
    rows.push_back(
        {output.value, fmt::format("relative error {:.2g}", output.error), output.problem});
  }
  std::string text = format_table(rows);
  if (result.nodes_on_device < result.nodes) {
    text += fmt::format("{} of {} nodes ran on {}, and the rest on the CPU\n",
                        result.nodes_on_device, result.nodes, result.device);
  }
  if (!result.first_difference) {
    text += fmt::format("{} agrees with reference within {} on {} value{}\n", result.device,
                        tolerance, result.values_compared, result.values_compared == 1 ? "" : "s");
  }
  return text;
}

class VerifyCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "An .onnx or .lef file, or a name on the hub").required();
    inputs_.declare_files(options);
    inputs_.declare_shapes(options);
    options.add("--tolerance", tolerance_, "The largest relative L2 error (default: 0.001)")
        .range(0, std::numeric_limits<double>::infinity());
    options.flag("--json", json_, "Print the report as JSON");
    engine_.declare(options);
  }

  void run() override {
    inputs_.check();
    ModelOptions options = engine_.model_options();
    TraceReport report(engine_);
    const std::filesystem::path path = resolve_model(model_);
    const bool is_packed = lef::is_lef(path);
    if (is_packed) lef::Reader::open(path)->verify();

    std::shared_ptr<const Model> model = Model::load(path, options);
    model->pass_on_fallback(options);
    const Inputs inputs = inputs_.read_or_generate(model->inputs(), engine_.seed);
    if (report.trace() != nullptr) {
      Runner runner(model);
      runner.set_seed(engine_.seed);
      runner.set_trace(report.trace());
      runner.run(inputs.named());
    }
    model.reset();

    const Verification result =
        verify_model(path, options, inputs.named(), engine_.seed, tolerance_);
    report.write();
    if (json_) {
      print_json(report_json(result, tolerance_));
    } else {
      if (is_packed) print("every checksum and the hash are right\n");
      print(report_text(result, tolerance_));
    }
    report.commit();
    if (const std::optional<Comparison>& first = result.first_difference) {
      fail(ErrorCode::kRuntime, "{}: {} first differs from reference at {}, in '{}': {}",
           path.string(), result.device, first->node, first->value, first->problem);
    }
  }

 private:
  std::string model_;
  InputFlags inputs_;
  double tolerance_ = 1e-3;
  bool json_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace linnet::cli
