#include <utility>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

int64_t only_axis(const Attributes& attributes) {
  const Dims& axes = attributes.dims("axis");
  check_count(axes.size(), 1, "axis");
  return axes[0].evaluate({});
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const Attributes& attributes = source.attributes;
  return {
      builder.add("CumSum", {input},
                  {{"axis", to_dims(normalize_axes(attributes.integers("axis"), input->rank()))},
                   {"exclusive", attributes.integer("exclusive", 0)},
                   {"reverse", attributes.integer("reverse", 0)}})};
}

void infer(ShapeRule& rule) {
  canonical_axis(only_axis(rule.attributes()), rule.input(0).rank());
  rule.set_output(0, input_type(rule, 0, Types::kNumbers), rule.input(0).shape);
}

template <typename Wide>
void accumulate(const Call& call) {
  const bool exclusive = call.attributes.integer("exclusive", 0) != 0;
  const bool reverse = call.attributes.integer("reverse", 0) != 0;
  const auto [outers, length, inners] = AroundAxis(call.input(0).shape, only_axis(call.attributes));
  const std::span<Wide> values = load<Wide>(call, call.input(0));
  for (int64_t outer = 0; outer < outers; ++outer) {
    for (int64_t inner = 0; inner < inners; ++inner) {
      Wide sum = 0;
      for (int64_t step = 0; step < length; ++step) {
        const int64_t position = reverse ? length - 1 - step : step;
        Wide& value = values[(outer * length + position) * inners + inner];
        const Wide before = std::exchange(sum, plus(sum, value));
        value = exclusive ? before : sum;
      }
    }
  }
  store(values, call.output());
}

void run(const Call& call) {
  with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) { accumulate<Wide>(call); });
}

Access access(const Node& node, size_t /*input*/, size_t axis) {
  if (std::cmp_not_equal(axis, only_axis(node.attributes))) return Access::same(axis);
  if (node.attributes.integer("reverse", 0) != 0) return Access::whole();
  return {Access::Kind::kPrefix, static_cast<int>(axis)};
}

}  // namespace

void define_cum_sum(OpSet& ops) {
  using enum Preservation;
  ops.add({
      .name = "CumSum",
      .inputs = {2, 2},
      .attributes = {{.name = "axis", .role = Role::kAxes, .input = 1}, {"exclusive"}, {"reverse"}},
      .profile = {.computation_structures = {Structure::kScan, Structure::kSummaryState},
                  .preservation_classes = {kOrder, kRepresentation, kSummaryState},
                  .access = access,
                  .possible_primitives = {"prefix_sum", "streaming_state_update"},
                  .pipeline = {"accumulate"},
                  .summary = "Keeps a running sum along an axis."},
      .expand = expand,
      .infer = infer,
      .run = run,
      .follows_layout = true,
  });
}

}  // namespace linnet::ops
