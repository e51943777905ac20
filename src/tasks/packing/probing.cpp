#include "tasks/packing/probing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "base/convert.h"
#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "ir/patch.h"
#include "ops/registry.h"
#include "passes/rewriting.h"
#include "runtime/session.h"
#include "tasks/packing/layer_coding.h"
#include "tasks/speech/voice_config.h"

namespace linnet::packing {
namespace {

// A graph that has been edited, and so is no Model.
class GraphRunner {
 public:
  GraphRunner(Graph graph, ThreadPool& pool)
      : names_(input_names(graph)),
        session_(compile(std::move(graph), *open_backend("cpu", false)), pool) {}

  // `more` are the graph's last inputs.
  std::span<const TensorView> run(const Sample& sample, std::span<const Tensor> more = {}) {
    inputs_.clear();
    for (const std::string& name : std::span(names_).first(names_.size() - more.size())) {
      const auto found = std::ranges::find(sample.inputs, name, &NamedTensor::name);
      if (found == sample.inputs.end())
        fail(ErrorCode::kInvalidArgument, "a sample lacks the input '{}'", name);
      inputs_.push_back(found->tensor);
    }
    for (const Tensor& tensor : more)
      inputs_.push_back({tensor.dtype, {tensor.elements()}, tensor.data});
    return session_.run(inputs_);
  }

 private:
  static std::vector<std::string> input_names(const Graph& graph) {
    std::vector<std::string> names;
    for (const Value* input : graph.inputs()) names.push_back(input->name);
    return names;
  }

  std::vector<std::string> names_;
  Session session_;
  std::vector<TensorView> inputs_;
};

// Its readers get a new input's elements in place of its result.
void hold(Graph& graph, Node& rounding) {
  const std::string name = fmt::format("held {}", graph.inputs().size());
  Value* given = graph.add_input(name, rounding.output()->dtype, {graph.symbols().add_size(name)});
  Patch patch(graph, "hold a rounding", rounding);
  patch.replace(rounding.output(), passes::reshaped(patch, given, rounding.output()->shape));
  patch.apply();
}

// Those that a Trial compares.
Range compared_outputs(const Graph& graph, OutputKind kind) {
  const std::vector<GraphOutput>& outputs = graph.outputs();
  if (kind == OutputKind::kValues) return {0, std::ssize(outputs)};
  if (kind == OutputKind::kAudio) return {0, 1};
  const int64_t named = std::ranges::find(outputs, "logits", &GraphOutput::name) - outputs.begin();
  const int64_t index = std::min(named, std::ssize(outputs) - 1);
  return {index, index + 1};
}

// How many roundings come out differently goes with the mean difference, not with its square.
double mean_change(std::span<const Outputs> expected, std::span<const Outputs> actual) {
  double difference = 0;
  double magnitude = 0;
  for (size_t sample = 0; sample < expected.size(); ++sample) {
    for (size_t index = 0; index < expected[sample].size(); ++index) {
      const Tensor& wanted = expected[sample][index];
      const Tensor& got = actual[sample][index];
      if (got.shape != wanted.shape) return std::numeric_limits<double>::infinity();
      for (int64_t i = 0; i < wanted.elements(); ++i) {
        const auto value = read_as<double>(wanted.dtype, wanted.data, i);
        difference += std::abs(read_as<double>(got.dtype, got.data, i) - value);
        magnitude += std::abs(value);
      }
    }
  }
  return magnitude > 0 ? difference / magnitude : difference;
}

}  // namespace

std::vector<Compensation> learn_compensations(Graph graph, std::span<const Layer> layers,
                                              std::span<const Sample> samples, ThreadPool& pool) {
  constexpr int64_t kRows = 4096;  // of each layer's input, from all samples together
  std::vector<std::optional<InputMoments>> moments(layers.size());
  std::vector<size_t> outputs(layers.size());
  for (size_t index = 0; index < layers.size(); ++index) {
    const Node* node = layers[index].node;
    if (node == nullptr || !InputMoments::suits(*node)) continue;
    moments[index].emplace(*node, layers[index].depth());
    outputs[index] = graph.outputs().size();
    graph.add_output(fmt::format("input of layer {}", index), node->inputs[0]);
  }
  GraphRunner runner(std::move(graph), pool);
  for (const Sample& sample : samples) {
    const std::span<const TensorView> results = runner.run(sample);
    for_each_index(pool, layers.size(), [&](size_t index) {
      if (auto& sums = moments[index])
        sums->add(results[outputs[index]], ceil_div(kRows, std::ssize(samples)));
    });
  }
  std::vector<Compensation> compensations(layers.size());
  for_each_index(pool, layers.size(), [&](size_t index) {
    if (auto& sums = moments[index]) compensations[index] = std::move(*sums).finish();
  });
  return compensations;
}

Prober::Prober(const Package& package, std::span<const Sample> samples, OutputKind kind,
               ThreadPool& pool)
    : samples_(samples), kind_(kind), pool_(pool), first_(run(package, false)) {
  if (kind == OutputKind::kAudio) sample_rate_ = Voice::of(package.folder()).config.sample_rate;
  // Holding changes what fuses, and so the last bits.
  if (!first_.rounded.front().empty()) first_.outputs = run(package, true).outputs;
}

Prober::Change Prober::compare(const Package& changed) const {
  const Results results = run(changed, true);
  return {distance_between(first_.outputs, results.outputs, kind_, sample_rate_).value,
          mean_change(first_.unrounded, results.unrounded)};
}

Prober::Results Prober::run(const Package& package, bool holds_roundings) const {
  Graph graph = package.source()->import({standard_ops()}).graph.value();
  const Range compared = compared_outputs(graph, kind_);
  const size_t own_outputs = graph.outputs().size();
  const std::vector<Node*> roundings = length_roundings(graph);
  for (Node* rounding : roundings) {
    graph.add_output(fmt::format("unrounded {}", graph.outputs().size()), rounding->inputs[0]);
    graph.add_output(fmt::format("rounded {}", graph.outputs().size()), rounding->output());
    if (holds_roundings) hold(graph, *rounding);
  }
  GraphRunner runner(std::move(graph), pool_);
  Results results;
  for (size_t index = 0; index < samples_.size(); ++index) {
    const std::span<const TensorView> all = holds_roundings
                                                ? runner.run(samples_[index], first_.rounded[index])
                                                : runner.run(samples_[index]);
    Outputs& outputs = results.outputs.emplace_back();
    for (const TensorView& output : all.subspan(compared.begin, compared.size())) {
      if (!is_container(output) && output.dtype != DType::kString)
        outputs.push_back(Tensor::copy_of(output));
    }
    Outputs& unrounded = results.unrounded.emplace_back();
    Outputs& rounded = results.rounded.emplace_back();
    for (size_t output = own_outputs; output < all.size(); output += 2) {
      unrounded.push_back(Tensor::copy_of(all[output]));
      rounded.push_back(Tensor::copy_of(all[output + 1]));
    }
  }
  return results;
}

}  // namespace linnet::packing
