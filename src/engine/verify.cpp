#include "engine/verify.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/convert.h"
#include "base/error.h"
#include "base/strided.h"
#include "base/strings.h"
#include "engine/loaded_model.h"
#include "engine/open_source.h"
#include "formats/model_source.h"
#include "passes/precision.h"
#include "runtime/session.h"

namespace linnet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// In a quantised network, one tie that is rounded the other way soon changes many codes. So the
// reference runs the plain loops of the same integer layers, with which kernels agree to the bit.
class WithIntegerLayers : public ModelSource {
 public:
  explicit WithIntegerLayers(std::shared_ptr<const ModelSource> source)
      : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = source_->import(request);
    if (model.graph) passes::use_integers(*model.graph);
    return model;
  }

 private:
  std::shared_ptr<const ModelSource> source_;
};

// A copy in the model's own layout.
Tensor as_named(const Program::TensorPlan& plan, const TensorView& tensor) {
  if (plan.name_permutation.empty()) return Tensor::copy_of(tensor);
  const Shape dense = tensor.shape.strides();
  Shape shape;
  Shape strides;
  for (const int64_t axis : plan.name_permutation) {
    shape.push_back(tensor.shape[axis]);
    strides.push_back(dense[axis]);
  }
  Tensor copy(tensor.dtype, shape);
  copy_strided(size_of(tensor.dtype), shape, tensor.data, strides, copy.data, shape.strides());
  return copy;
}

double relative_error(const TensorView& actual, const TensorView& expected) {
  if (expected.dtype == DType::kString) {
    const bool is_same = std::ranges::equal(actual.span<String>(), expected.span<String>(), {},
                                            &String::text, &String::text);
    return is_same ? 0 : kInfinity;
  }
  double difference = 0;
  double magnitude = 0;
  for (int64_t i = 0; i < expected.elements(); ++i) {
    const auto a = read_as<double>(actual.dtype, actual.data, i);
    const auto e = read_as<double>(expected.dtype, expected.data, i);
    if (!std::isfinite(a) || !std::isfinite(e)) {
      if (a != e && !(std::isnan(a) && std::isnan(e))) return kInfinity;
      continue;
    }
    difference += (a - e) * (a - e);
    magnitude += e * e;
  }
  return std::sqrt(magnitude > 0 ? difference / magnitude : difference);
}

Comparison compare(std::string value, std::string node, const TensorView& actual,
                   const TensorView& expected, double tolerance) {
  Comparison result = {std::move(value), std::move(node), kInfinity};
  if (describe_any(actual) != describe_any(expected)) {
    result.problem = fmt::format("it is {}, not {}", describe_any(actual), describe_any(expected));
    return result;
  }
  if (is_container(expected)) {
    result.error = 0;
    for (int64_t i = 0; i < sequence_of(expected).size(); ++i) {
      Comparison part = compare(result.value, result.node, sequence_of(actual)[i],
                                sequence_of(expected)[i], tolerance);
      if (part.error > result.error) result = std::move(part);
    }
    return result;
  }
  result.error = relative_error(actual, expected);
  if (result.error > tolerance) {
    result.problem =
        fmt::format("its relative error is {:.3g}, above {:g}", result.error, tolerance);
  }
  return result;
}

std::vector<Tensor> run_once(const LoadedModel& model, std::span<const NamedTensor> inputs,
                             const RunOptions& options) {
  const std::vector<TensorView> arranged = model.arrange(inputs);
  Session session(model.program_for(inputs, options.seed), model.pool());
  std::vector<Tensor> outputs;
  try {
    for (const TensorView& output : session.run(arranged, options)) {
      outputs.push_back(copy_of_any(output));
    }
  } catch (const Error& error) {
    throw error.within(model.name());
  }
  return outputs;
}

std::string producer_of_output(const Program& program, size_t output) {
  for (const Program::Step& step : program.steps) {
    if (std::ranges::count(step.outputs, program.outputs[output]) > 0) return step.label;
  }
  return "no node";
}

// A device may leave nodes to the CPU, and their agreement says nothing of it.
void count_nodes(const Trace& trace, Verification& result) {
  for (const TraceEvent& event : trace.events) {
    if (event.depth > 0 || event.kernel == "none" || event.kernel == "transfer") continue;
    ++result.nodes;
    if (event.backend == result.device) ++result.nodes_on_device;
  }
}

Verification compare_runs(const LoadedModel& tested, const LoadedModel& reference,
                          std::span<const NamedTensor> inputs, uint64_t seed, double tolerance) {
  Verification result = {tested.device()};

  // The tested device stores far fewer values than the reference, so its are the ones kept.
  std::map<std::string, Tensor> values;
  Trace trace;
  RunOptions run = {seed, &trace};
  run.observe = [&](const auto& /*step*/, const Program::TensorPlan& plan,
                    const TensorView& tensor) {
    if (!plan.name.empty()) values.emplace(plan.name, as_named(plan, tensor));
  };
  const std::vector<Tensor> actual = run_once(tested, inputs, run);
  count_nodes(trace, result);
  run.trace = nullptr;

  const auto note = [&](const Comparison& comparison) {
    if (!comparison.problem.empty() && !result.first_difference)
      result.first_difference = comparison;
  };
  run.observe = [&](const Program::Step& step, const auto& plan, const TensorView& tensor) {
    const auto value = values.find(plan.name);
    if (value == values.end()) return;
    ++result.values_compared;
    note(compare(plan.name, step.label, value->second, tensor, tolerance));
  };

  const std::vector<Tensor> expected = run_once(reference, inputs, run);
  const std::shared_ptr<const Program> program = reference.program_for(inputs, seed);

  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string& name = tested.outputs()[i].name;
    result.outputs.push_back(
        compare(name, producer_of_output(*program, i), actual[i], expected[i], tolerance));
    note(result.outputs.back());
  }
  return result;
}

}  // namespace

Verification verify_model(const std::filesystem::path& path, const ModelOptions& options,
                          std::span<const NamedTensor> inputs, uint64_t seed, double tolerance) {
  const auto source = open_source(path);
  const LoadedModel reference(std::make_shared<const WithIntegerLayers>(source),
                              {.device = "reference", .threads = 1});
  Verification result =
      compare_runs(LoadedModel(source, options), reference, inputs, seed, tolerance);
  if (result.first_difference) {
    // A chain shows only its last value. If its members agree one by one, the fault is the chain's.
    const Verification untiled = compare_runs(LoadedModel(source, options, Tiling::kOff), reference,
                                              inputs, seed, tolerance);
    if (untiled.first_difference) result.first_difference = untiled.first_difference;
  }
  return result;
}

}  // namespace linnet
