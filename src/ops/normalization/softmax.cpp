#include <cmath>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source, std::string_view op) {
  Value* input = required_input(source, 0);
  const bool one_axis = source.opset >= 13;
  const int64_t axis = axis_attribute(source, one_axis ? -1 : 1, input->rank());
  if (one_axis || axis + 1 == std::ssize(input->shape)) {
    return {builder.add(op, {input}, {{"axis", axis}})};
  }
  // Older opsets treat all axes from `axis` on as one.
  Dims merged = sizes_between(input->shape, 0, axis);
  merged.push_back(product(std::span(input->shape).subspan(axis)));
  Value* result = builder.add(op, {reshape(builder, input, std::move(merged))}, {{"axis", axis}});
  return {reshape(builder, result, input->shape)};
}

void infer(ShapeRule& rule) {
  canonical_axis(rule.attributes().integer("axis"), rule.input(0).rank());
  rule.set_output(0, input_type(rule, 0, Types::kFloats), rule.input(0).shape);
}

template <bool kLogarithm>
void normalize(double* values, int64_t length, int64_t stride) {
  const int64_t end = length * stride;
  double peak = values[0];
  for (int64_t i = 0; i < end; i += stride) peak = larger(peak, values[i]);
  // The sum less one of its 1s, since the logarithm of a sum just above 1 would lose its digits.
  double peaks = -1;
  double rest = 0;
  for (int64_t i = 0; i < end; i += stride) {
    const double power = std::exp(values[i] - peak);
    (values[i] - peak == 0 ? peaks : rest) += power;
    values[i] = kLogarithm ? values[i] - peak : power;
  }
  const double correction = kLogarithm ? std::log1p(peaks + rest) : 1 / (1 + peaks + rest);
  for (int64_t i = 0; i < end; i += stride) {
    values[i] = kLogarithm ? values[i] - correction : values[i] * correction;
  }
}

template <bool kLogarithm>
void run(const Call& call) {
  const auto [outers, length, inners] =
      AroundAxis(call.input(0).shape, call.attributes.integer("axis"));
  const std::span<double> values = load<double>(call, call.input(0));
  for (int64_t outer = 0; outer < outers; ++outer) {
    for (int64_t inner = 0; inner < inners; ++inner) {
      normalize<kLogarithm>(&values[outer * length * inners + inner], length, inners);
    }
  }
  store(values, call.output());
}

Profile profile(std::string_view summary) {
  using enum Preservation;
  return {
      .computation_structures = {Structure::kReduction, Structure::kRescaledStreaming,
                                 Structure::kSummaryState, Structure::kWeightedAggregation},
      .preservation_classes = {kOrder, kRepresentation, kSummaryState, kRescaling,
                               kRematerialization},
      .access = same_except_on_axis,
      .possible_primitives = {"max_reduction", "warp_reduction", "block_reduction",
                              "streaming_state_update", "shared_memory_staging"},
      .pipeline = {"max", "shifted exp", "sum", "normalize"},
      .summary = summary,
  };
}

template <bool kLogarithm>
OpDef softmax(std::string_view summary) {
  static constexpr std::string_view kName = kLogarithm ? "LogSoftmax" : "Softmax";
  return {
      .name = kName,
      .attributes = {{"axis", Role::kAxes}},
      .profile = profile(summary),
      .expand = [](Builder& builder,
                   const SourceNode& source) { return expand(builder, source, kName); },
      .infer = infer,
      .run = run<kLogarithm>,
      .follows_layout = true,
  };
}

}  // namespace

void define_softmax(OpSet& ops) {
  ops.add(softmax<false>("Turns scores along an axis into probabilities."));
  ops.add(softmax<true>("Turns scores along an axis into logarithms of probabilities."));
}

}  // namespace linnet::ops
