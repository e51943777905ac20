#include "ir/region.h"

namespace linnet {
namespace {

Access view_access(const AxisMap& view, const Dims& from, size_t axis) {
  const int source = view.axes[axis].source;
  if (source < 0) return Access::whole();
  if (view.keeps_positions(axis)) return Access::same(source);
  // As for an operator that broadcasts, the size may yet turn out to be 1.
  if (view.starts[source] == 0 && view.axes[axis].step == min(from[source] - 1, 1))
    return Access::same(source);
  const std::optional<int64_t> start = view.starts[source].constant();
  const std::optional<int64_t> step = view.axes[axis].step.constant();
  if (!start || !step || *step < 1) return Access::whole();
  return {.kind = Access::Kind::kWindow, .axis = source, .stride = *step, .padding = -*start};
}

// A view has the sizes of the whole run, so a core that reads along `axis` through one reads it
// all.
Access core_access(const Node& node, size_t input, size_t axis) {
  const Region& region = *node.region;
  const auto rule = region.core->profile.access;
  if (rule == nullptr) return Access::whole();
  for (size_t index = 0; index < region.core_inputs.size(); ++index) {
    const std::optional<Region::View>& view = region.core_inputs[index];
    if (view &&
        (view->shape.size() != node.inputs[index]->rank() ||
         rule(node, index, axis).kind != Access::Kind::kWhole || axis + 2 < view->shape.size())) {
      return Access::whole();
    }
  }
  return rule(node, input, axis);
}

Access region_access(const Node& node, size_t input, size_t axis) {
  const Region& region = *node.region;
  if (input < region.core_inputs.size()) {
    return core_access(node, input, axis);
  }
  for (const Term& term : region.store) {
    if (term.kind == Term::Kind::kInput && term.input == input)
      return view_access(term.view, node.inputs[input]->shape, axis);
  }
  return Access::whole();
}

}  // namespace

const OpDef& region_op() {
  static const OpDef op = {
      .name = "Region",
      .internal = true,
      .profile = {.access = region_access, .summary = "A fused group of operators."},
  };
  return op;
}

}  // namespace linnet
