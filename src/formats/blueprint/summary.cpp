#include "formats/blueprint/summary.h"

#include <algorithm>

namespace linnet::blueprint {

OnnxSummary summarize(const Blueprint& blueprint) {
  OnnxSummary summary = {.producer = blueprint.format};
  const auto port_of = [&](const Terminal& terminal, DType dtype) {
    const TensorInfo& info = blueprint.tensors[terminal.tensor];
    return OnnxSummary::Port{info.name, std::string(name_of(dtype)), info.shape.to_string()};
  };
  for (const Terminal& input : blueprint.inputs) {
    summary.inputs.push_back(port_of(input, blueprint.tensors[input.tensor].dtype));
  }
  for (const Terminal& output : blueprint.outputs) {
    summary.outputs.push_back(port_of(output, DType::kF32));
  }

  std::map<std::string, int64_t> counts;
  for (const NodeInfo& node : blueprint.nodes) ++counts[node.type];
  for (const auto& [type, count] : counts) summary.operators.push_back({type, count, true});
  std::ranges::sort(summary.operators, [](const auto& a, const auto& b) {
    return a.count != b.count ? a.count > b.count : a.name < b.name;
  });

  for (const TensorInfo& info : blueprint.tensors) {
    if (!info.constant) continue;
    summary.parameters += info.shape.elements();
    summary.parameter_bytes += info.shape.elements() * static_cast<int64_t>(size_of(info.dtype));
  }
  return summary;
}

}  // namespace linnet::blueprint
