#include "tasks/packing/probing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/convert.h"
#include "ir/patch.h"
#include "ops/registry.h"
#include "passes/rewriting.h"
#include "tasks/packing/graph_runner.h"
#include "tasks/packing/layers.h"
#include "tasks/speech/voice_config.h"

namespace linnet::packing {
namespace {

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
