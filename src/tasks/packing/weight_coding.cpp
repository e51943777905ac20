#include "tasks/packing/weight_coding.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "ir/folding_limit.h"
#include "ops/registry.h"
#include "tasks/packing/layer_coding.h"
#include "tasks/packing/mixed.h"
#include "tasks/packing/teaching.h"

namespace linnet::packing {
namespace {

using lef::Numbers;
using Role = Layer::Role;

// Smaller tensors cost next to nothing, and are often the ones that matter most.
constexpr int64_t kFewestWeights = 1024;

// Where ranks depend on the run there is no graph to ask, so any matrix counts as weights.
std::vector<Layer> guess_layers(const Package& package) {
  std::vector<Layer> layers;
  for (const auto& [name, tensor] : package.tensors) {
    if (is_codable(tensor) && tensor.shape().rank() >= 2)
      layers.push_back({.parts = {{tensor, MatrixLayout::along(tensor.shape(), 0)}}});
  }
  return layers;
}

// Keeps those that are worth coding, and are the package's own tensors rather than computed.
void name_layers(std::vector<Layer>& layers, const Package& package) {
  std::multimap<const void*, std::string> names;
  for (const auto& [name, tensor] : package.tensors) {
    if (is_codable(tensor)) names.emplace(identity_of(tensor), name);
  }
  for (Layer& layer : layers) {
    for (Layer::Part& part : layer.parts) {
      const auto [first, end] = names.equal_range(identity_of(part.weights));
      for (auto found = first; found != end; ++found) {
        const Constant& tensor = package.tensors.at(found->second);
        if (tensor.shape() == part.weights.shape() && tensor.dtype() == part.weights.dtype())
          part.name = found->second;
      }
    }
    std::erase_if(layer.parts, [](const Layer::Part& part) { return part.name.empty(); });
  }
  std::erase_if(layers, [](const Layer& layer) {
    return layer.parts.empty() || layer.elements() < kFewestWeights;
  });
}

// Those that have a sparse kernel. A filter of a few channels reads the model's input.
bool is_prunable(const Layer& layer) {
  constexpr int64_t kLeastDepth = 32;
  const bool has_kernel = layer.role == Role::kLinear || layer.role == Role::kMatMul ||
                          layer.role == Role::kConvolution;
  return has_kernel && !layer.is_table && layer.columns() >= lef::kBlockColumns &&
         layer.depth() >= kLeastDepth;
}

std::string mark_for_pruning(std::vector<Layer>& layers, double fraction, const Package& package) {
  int64_t count = 0;
  double pruned = 0;
  double all = 0;
  for (Layer& layer : layers) {
    all += static_cast<double>(layer.elements());
    if (!is_prunable(layer)) continue;
    layer.pruning = fraction;
    pruned += static_cast<double>(layer.elements());
    ++count;
  }
  if (count == 0) {
    fail(
        ErrorCode::kInvalidArgument,
        "{} has nothing to prune: that takes a matrix product or a plain convolution whose weights "
        "are floats, with at least 16 outputs and 32 inputs",
        package.name);
  }
  return fmt::format("Pruned {:.3g}% of {} layer{}, with {:.0f}% of the weights.", 100 * fraction,
                     count, count == 1 ? "" : "s", 100 * pruned / all);
}

// What to try for a layer, in order. If none suits its weights, they keep their type.
std::vector<Numbers> choices_for(const Layer& layer, std::string_view weights, size_t layer_count) {
  if (weights == "f16") return {Numbers::kF16};
  if (weights == "bf16") return {Numbers::kBF16};
  if (weights != "int8" && weights != "int4") return {};
  // A short filter has no long sum to average its errors out, and its scale would cost as much.
  if (layer.role != Role::kLinear && layer.depth() < GroupedCodes::kGroup / 2)
    return {Numbers::kF16};
  constexpr size_t kDeep = 4;
  const bool is_sensitive =
      layer.sets_lengths || layer.is_table || (layer.is_last && layer_count >= kDeep);
  return {weights == "int8" || is_sensitive ? Numbers::kInt8 : Numbers::kInt4, Numbers::kF16};
}

// Gives how many layers were beyond the range of what was asked for.
int64_t code_plainly(Package& package, const std::vector<Layer>& layers, std::string_view weights,
                     ThreadPool& pool) {
  std::vector<CodedTensors> coded(layers.size());
  std::atomic<int64_t> misfits = 0;
  for_each_index(pool, layers.size(), [&](size_t index) {
    const std::vector<Numbers> choices = choices_for(layers[index], weights, layers.size());
    if (choices.empty() && layers[index].pruning == 0) return;
    const LayerWeights layer(layers[index]);
    const auto found =
        std::ranges::find_if(choices, [&](Numbers each) { return layer.suits({each}); });
    const Precision own = layer.own_precision();
    const bool is_narrow_already = choices.size() == 1 && own.numbers != Numbers::kF32;
    if (found != choices.begin() && !is_narrow_already) ++misfits;
    coded[index] = layer.code(found != choices.end() ? Precision{*found} : own);
  });
  for (size_t index = 0; index < layers.size(); ++index) {
    for (auto& [name, tensor] : coded[index]) package.coded[name] = std::move(tensor);
  }
  return misfits;
}

// "Weights: 71% int8, 29% f16."
std::string describe_codings(const Package& package) {
  std::map<std::string, double> counts;
  double all = 0;
  for (const auto& [name, tensor] : package.tensors) {
    const auto coded = package.coded.find(name);
    const bool is_coded = coded != package.coded.end() && coded->second.coding.name != "plain";
    const auto count = static_cast<double>(tensor.shape().elements());
    counts[is_coded ? coded->second.coding.name : "as they were"] += count;
    all += count;
  }
  std::vector<std::string> shares;
  for (const auto& [coding, count] : counts | std::views::reverse)
    shares.push_back(fmt::format("{:.1f}% {}", 100 * count / std::max(all, 1.0), coding));
  return fmt::format("Weights: {}.", fmt::join(shares, ", "));
}

}  // namespace

std::vector<std::string> code_weights(Package& package, const PackOptions& options) {
  const std::string& weights = options.weights;
  if (!weights.empty()) {
    package.coded.clear();
    package.metadata["quantization"] = weights == "f32" ? "none" : weights;
  }
  if ((weights.empty() || weights == "f32") && options.prune == 0) return {};

  ImportedModel model = [&] {
    const FoldingLimit limit(FoldingLimit::Keeps::kTensors);
    return package.source()->import({standard_ops()});
  }();
  std::vector<Layer> layers = model.graph ? find_layers(*model.graph) : guess_layers(package);
  name_layers(layers, package);

  std::vector<std::string> notes;
  if (options.prune > 0) notes.push_back(mark_for_pruning(layers, options.prune, package));
  ThreadPool pool(options.engine.threads);
  const bool learns = weights == "mixed" || (options.prune > 0 && options.measures);
  if (learns && model.graph && has_real_samples(package, options))
    teach_layers(layers, std::move(*model.graph), package, options, pool);
  if (weights == "mixed") {
    if (!model.graph) {
      fail(ErrorCode::kNotImplemented,
           "the layers of {} cannot be measured, since {} depends on the run; try --weights int8",
           package.name, model.undecided);
    }
    std::ranges::move(code_mixed(package, layers, options, pool), std::back_inserter(notes));
    return notes;
  }
  if (const int64_t misfits = code_plainly(package, layers, weights, pool); misfits > 0) {
    notes.push_back(fmt::format("Layers that stay wider, since {} cannot hold their weights: {}.",
                                weights, misfits));
  }
  if (!package.tensors.empty()) notes.push_back(describe_codings(package));
  return notes;
}

}  // namespace linnet::packing
