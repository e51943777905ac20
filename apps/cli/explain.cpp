#include "base/error.h"
#include "command.h"
#include "engine_flags.h"
#include "explain_formats.h"
#include "hub/resolve.h"
#include "inputs.h"
#include "print.h"

namespace linnet::cli {
namespace {

class ExplainCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "An .onnx file, or a name on the hub").required();
    inputs_.declare_files(options);
    inputs_.declare_shapes(options);
    options.flag("--all", all_, "List each rewrite on its own, and shorten nothing");
    const Option json = options.flag("--json", json_, "Print JSON");
    options.flag("--dot", dot_, "Print the graph that runs, for Graphviz").excludes(json);
    engine_.declare(options);
  }

  // It runs the model, so a fault may lie in sizes that the user never chose.
  Explanation explain(const ModelOptions& options) const {
    Inputs inputs;
    try {
      return explain_model(resolve_model(model_), options, engine_.seed,
                           [&](std::span<const Port> ports) {
                             inputs = inputs_.read_or_generate(ports, engine_.seed);
                             return inputs.named();
                           });
    } catch (const Error& error) {
      std::string tried;
      for (const NamedTensor& input : inputs.named())
        tried += fmt::format(" {}={}", input.name, input.tensor.shape.to_string());
      if (tried.empty() || error.code() != ErrorCode::kInvalidArgument) throw;
      fail(error.code(), "{}; it ran with{}, which --shape or --input can change", error.what(),
           tried);
    }
  }

  void run() override {
    inputs_.check();
    const ModelOptions options = engine_.model_options();
    TraceReport report(engine_);
    const Explanation explanation = explain(options);
    if (Trace* trace = report.trace()) {
      for (const Explanation::Step& step : explanation.steps) {
        trace->events.insert(trace->events.end(), step.events.begin(), step.events.end());
      }
    }

    report.write();
    if (json_) {
      print_json(explanation_json(explanation));
    } else {
      print(dot_ ? explanation_dot(explanation) : explanation_text(explanation, all_));
    }
    report.commit();
  }

 private:
  std::string model_;
  InputFlags inputs_;
  bool all_ = false;
  bool json_ = false;
  bool dot_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace linnet::cli
