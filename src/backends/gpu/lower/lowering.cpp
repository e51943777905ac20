#include "backends/gpu/lower/lowering.h"

#include <algorithm>
#include <map>

#include "backends/gpu/lower/expression.h"
#include "backends/gpu/lower/store.h"

namespace linnet::gpu {
namespace {

using Lowering = Plan (*)(const Node&, const Target&);

Plan lower_pointwise(const Node& node, const Target& target) {
  return plan_of(ElementKernel(target, node, "pointwise", widest_store(node)).finish("", {}));
}

Lowering lowering_of(const Node& node) {
  static const std::map<std::string_view, Lowering> table = {
      {"AveragePool", lower_pooling},
      {"Concat", lower_concat},
      {"Conv", lower_convolution},
      {"ConvTranspose", lower_convolution},
      {"Gather", lower_gather},
      {"GroupNormalization", lower_normalization},
      {"LayerNormalization", lower_normalization},
      {"LogSoftmax", lower_softmax},
      {"MatMul", lower_matmul},
      {"MaxPool", lower_pooling},
      {"Pad", lower_pad},
      {"PadChain", lower_pad_chain},
      {"RMSNormalization", lower_normalization},
      {"RandomNormal", lower_noise},
      {"Resize", lower_resize},
      {"ScaledDotProductAttention", lower_attention},
      {"Softmax", lower_softmax},
      {"linnet.CachedAttention", lower_cached_attention},
      {"linnet.Linear", lower_linear},
      {"linnet.Moments", lower_normalization},
  };
  const OpDef* core = core_of(node);
  if (core == nullptr || has_formula(node)) return lower_pointwise;
  if (core->name.starts_with("Reduce")) return lower_reduction;
  const auto found = table.find(core->name);
  if (found == table.end()) refuse("there is no GPU kernel for it");
  return found->second;
}

void check_on_device(const Value& value, const Traits& traits) {
  if (value.container || (value.dtype != DType::kF32 && value.dtype != DType::kBool))
    refuse(fmt::format("a GPU holds no {}", value.container ? "sequence" : name_of(value.dtype)));
  const int64_t elements = product(value.shape).constant().value_or(0);
  if (elements * sizeof(float) > traits.max_buffer_bytes) {
    exceed(fmt::format("a tensor of {} bytes is past the limit of {} for one buffer",
                       elements * sizeof(float), traits.max_buffer_bytes));
  }
}

}  // namespace

Plan lower(const Node& node, const Target& target) {
  const Lowering lowering = lowering_of(node);
  if (!node.measured.empty()) refuse("its sizes depend on its elements");
  for (const auto& output : node.outputs) check_on_device(*output, target.traits);
  if (product(node.output()->shape) == 0) refuse("it has no elements");

  // A small error in what a size depends on would change the shape of an output.
  Plan plan = lowering(node, node.exact ? Target{target.traits, DType::kF32} : target);
  for (const Variant& variant : plan.variants) {
    for (const Dispatch& dispatch : variant.dispatches) {
      for (const auto& [kind, index] : dispatch.bindings) {
        if (kind != Binding::Kind::kInput) continue;
        check_on_device(*node.inputs[index], target.traits);
        if (product(node.inputs[index]->shape) == 0) refuse("an input has no elements");
      }
    }
  }
  return plan;
}

}  // namespace linnet::gpu
