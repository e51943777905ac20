#include "engine/explain.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "engine/loaded_model.h"
#include "engine/open_source.h"
#include "formats/model_source.h"
#include "ir/profile_names.h"
#include "runtime/session.h"

namespace linnet {
namespace {

// Runs a program, and writes down its steps and values.
class Recorder {
 public:
  Recorder(const Program& program, Explanation& explanation)
      : program_(program),
        explanation_(explanation),
        shapes_(program.tensors.size()),
        values_(program.tensors.size()) {
    explanation.slots.resize(program.slot_count);
  }

  void run(Session& session, std::span<const TensorView> inputs, uint64_t seed) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      shapes_[program_.inputs[index]] = inputs[index].shape;
      explanation_.inputs.push_back(add_value(program_.inputs[index]));
    }
    Trace trace;
    RunOptions options = {seed, &trace};
    options.observe = [&](const Program::Step& /*step*/, const Program::TensorPlan& plan,
                          const TensorView& tensor) {
      shapes_[&plan - program_.tensors.data()] = tensor.shape;
    };
    session.run(inputs, options);
    for (const Program::Step& step : program_.steps) add_step(step);
    for (const TraceEvent& event : trace.events) {
      explanation_.steps[event.step].events.push_back(event);
    }
  }

  // None for a constant.
  std::optional<size_t> value_of(int tensor) const {
    return tensor == Program::kNone ? std::nullopt : values_[tensor];
  }

 private:
  size_t add_value(int tensor) {
    const Program::TensorPlan& plan = program_.tensors[tensor];
    const size_t index = explanation_.values.size();
    values_[tensor] = index;
    Explanation::Value& value = explanation_.values.emplace_back(Explanation::Value{plan.name});
    if (plan.container != Container::kNone) {
      value.type = fmt::format("{} of {}", name_of(plan.container), name_of(plan.dtype));
      return index;
    }
    const TensorView view = {plan.dtype, shapes_[tensor]};
    value.type = view.describe();
    value.bytes = view.byte_size();
    if (plan.slot != Program::kNone) {
      value.slot = plan.slot;
      Explanation::Slot& slot = explanation_.slots[plan.slot];
      slot.values.push_back(index);
      slot.bytes = std::max(slot.bytes, value.bytes);
    }
    return index;
  }

  void add_step(const Program::Step& step) {
    Explanation::Step& added = explanation_.steps.emplace_back();
    for (const int input : step.inputs) {
      const std::optional<size_t> value = value_of(input);
      if (value && std::ranges::count(added.inputs, *value) == 0) added.inputs.push_back(*value);
    }
    for (const int output : step.outputs) added.outputs.push_back(add_value(output));
    if (step.is_reshape() && !added.inputs.empty()) {
      Explanation::Value& alias = explanation_.values.back();
      alias.alias_of = added.inputs.front();
      alias.slot = explanation_.values[added.inputs.front()].slot;
    }
  }

  const Program& program_;
  Explanation& explanation_;
  // For each of the program's tensors.
  std::vector<Shape> shapes_;
  std::vector<std::optional<size_t>> values_;
};

}  // namespace

Explanation explain_model(const std::filesystem::path& path, ModelOptions options, uint64_t seed,
                          const InputMaker& make_inputs) {
  Explanation explanation;
  options.uses_cache = false;  // which keeps no rewrites
  options.on_optimized = [&](const Graph& graph) {
    explanation.rewrites.clear();  // the last graph is the one that runs
    for (const Rewrite& rewrite : graph.rewrites()) {
      explanation.rewrites.push_back({rewrite.rule, rewrite.node, rewrite.refusal,
                                      names_of(rewrite.needed), names_of(rewrite.lacking)});
    }
  };
  const LoadedModel model(open_source(path), options);
  for (const std::string& warning : model.warnings()) warn(warning);
  explanation.device = model.device();

  const std::span<const NamedTensor> inputs = make_inputs(model.inputs());
  const std::vector<TensorView> arranged = model.arrange(inputs);
  Session session(model.program_for(inputs, seed), model.pool());
  StringPool strings;
  const StringScope scope(strings);
  Recorder recorder(session.program(), explanation);
  try {
    recorder.run(session, arranged, seed);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
  for (size_t index = 0; index < model.outputs().size(); ++index) {
    explanation.outputs.push_back(
        {model.outputs()[index].name, recorder.value_of(session.program().outputs[index])});
  }
  return explanation;
}

}  // namespace linnet
