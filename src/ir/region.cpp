#include "ir/region.h"

#include <algorithm>

namespace linnet {
namespace {

Access region_access(const Node& node, size_t input, size_t axis) {
  const Region& region = *node.region;
  if (input < region.core_inputs.size()) {
    const bool viewed =
        std::ranges::any_of(region.core_inputs, [](const auto& view) { return view.has_value(); });
    if (viewed || region.core->profile.access == nullptr) return Access::whole();
    return region.core->profile.access(node, input, axis);
  }
  for (const Term& term : region.store) {
    if (term.kind == Term::Kind::kInput && term.input == input && term.view.keeps_positions(axis)) {
      return Access::same(term.view.axes[axis].source);
    }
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
