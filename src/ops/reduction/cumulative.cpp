// Running totals along an axis.
#include <limits>
#include <utility>

#include "ops/common/elements.h"
#include "ops/common/logarithms.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

int64_t only_axis(const Attributes& attributes) {
  const Dims& axes = attributes.dims("axis");
  check_count(axes.size(), 1, "axis");
  return axes[0].evaluate({});
}

Values expand(Builder& builder, const SourceNode& source, std::string_view op) {
  Value* input = required_input(source, 0);
  const Attributes& attributes = source.attributes;
  return {
      builder.add(op, {input},
                  {{"axis", to_dims(normalize_axes(attributes.integers("axis"), input->rank()))},
                   {"exclusive", attributes.integer("exclusive", 0)},
                   {"reverse", attributes.integer("reverse", 0)}})};
}

Values expand_log_sum_exp(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  return {builder.add("LogCumSumExp", {input},
                      {{"axis", Dims{axis_attribute(source, 0, input->rank())}}})};
}

template <Types kAllowed>
void infer(ShapeRule& rule) {
  canonical_axis(only_axis(rule.attributes()), rule.input(0).rank());
  rule.set_output(0, input_type(rule, 0, kAllowed), rule.input(0).shape);
}

template <typename Wide, typename Combine>
void accumulate(const Call& call, Wide initial, Combine combine) {
  const bool exclusive = call.attributes.integer("exclusive", 0) != 0;
  const bool reverse = call.attributes.integer("reverse", 0) != 0;
  const auto [outers, length, inners] = AroundAxis(call.input(0).shape, only_axis(call.attributes));
  const std::span<Wide> values = load<Wide>(call, call.input(0));
  for (int64_t outer = 0; outer < outers; ++outer) {
    for (int64_t inner = 0; inner < inners; ++inner) {
      Wide total = initial;
      for (int64_t step = 0; step < length; ++step) {
        const int64_t position = reverse ? length - 1 - step : step;
        Wide& value = values[(outer * length + position) * inners + inner];
        const Wide before = std::exchange(total, combine(total, value));
        value = exclusive ? before : total;
      }
    }
  }
  store(values, call.output());
}

void run_sum(const Call& call) {
  with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) {
    accumulate(call, Wide{0}, [](Wide a, Wide b) { return plus(a, b); });
  });
}

void run_product(const Call& call) {
  with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) {
    accumulate(call, Wide{1}, [](Wide a, Wide b) { return times(a, b); });
  });
}

void run_log_sum_exp(const Call& call) {
  accumulate(call, -std::numeric_limits<double>::infinity(), log_add_exp);
}

Access access(const Node& node, size_t /*input*/, size_t axis) {
  if (std::cmp_not_equal(axis, only_axis(node.attributes))) return Access::same(axis);
  if (node.attributes.integer("reverse", 0) != 0) return Access::whole();
  return {Access::Kind::kPrefix, static_cast<int>(axis)};
}

Profile profile(std::string_view summary) {
  using enum Preservation;
  return {.computation_structures = {Structure::kScan, Structure::kSummaryState},
          .preservation_classes = {kOrder, kRepresentation, kSummaryState},
          .access = access,
          .possible_primitives = {"prefix_sum", "streaming_state_update"},
          .pipeline = {"accumulate"},
          .summary = summary};
}

}  // namespace

void define_cumulative(OpSet& ops) {
  const std::vector<AttributeDef> attributes = {
      {.name = "axis", .role = Role::kAxes, .input = 1}, {"exclusive"}, {"reverse"}};
  ops.add({
      .name = "CumSum",
      .inputs = {2, 2},
      .attributes = attributes,
      .profile = profile("Keeps a running sum along an axis."),
      .expand = [](Builder& builder,
                   const SourceNode& source) { return expand(builder, source, "CumSum"); },
      .infer = infer<Types::kNumbers>,
      .run = run_sum,
      .follows_layout = true,
  });
  ops.add({
      .name = "CumProd",
      .inputs = {2, 2},
      .attributes = attributes,
      .profile = profile("Keeps a running product along an axis."),
      .expand = [](Builder& builder,
                   const SourceNode& source) { return expand(builder, source, "CumProd"); },
      .infer = infer<Types::kNumbers>,
      .run = run_product,
      .follows_layout = true,
  });
  ops.add({
      .name = "LogCumSumExp",
      .attributes = {{"axis", Role::kAxes}},
      .profile = profile("Keeps the logarithm of a running sum of e^x along an axis."),
      .expand = expand_log_sum_exp,
      .infer = infer<Types::kFloats>,
      .run = run_log_sum_exp,
      .follows_layout = true,
  });
}

}  // namespace linnet::ops
