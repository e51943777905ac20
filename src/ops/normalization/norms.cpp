// The normalisations that have no learned parameters.
#include <algorithm>
#include <cmath>

#include "base/range.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// The input in float32 at least, since squares soon overflow 16 bits.
Value* widened_input(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  if (!is_float(input->dtype)) {
    fail(ErrorCode::kModel, "input 0 is {}, but must be a floating-point type",
         name_of(input->dtype));
  }
  return cast(builder, input, input->dtype == DType::kF64 ? DType::kF64 : DType::kF32);
}

Values expand_mean_variance(Builder& builder, const SourceNode& source) {
  Value* input = widened_input(builder, source);
  auto axes = normalize_axes(integers_or(source.attributes, "axes", {0, 2, 3}), input->rank());
  if (axes.empty()) axes = all_axes(input->rank());
  std::ranges::sort(axes);
  const Attributes along = {{"axes", to_dims(axes)}};
  Value* centred = builder.add("Sub", {input, builder.add("ReduceMean", {input}, along)});
  Value* variance = builder.add("ReduceMean", {builder.add("Mul", {centred, centred})}, along);
  Value* epsilon = builder.scalar(input->dtype, source.attributes.real("epsilon", 1e-9F));
  Value* deviation = builder.add("Add", {builder.add("Sqrt", {variance}), epsilon});
  return {cast(builder, builder.add("Div", {centred, deviation}), source.inputs[0]->dtype)};
}

// Zeros stay zeros.
Values expand_lp(Builder& builder, const SourceNode& source) {
  Value* input = widened_input(builder, source);
  const int64_t power = source.attributes.integer("p", 2);
  if (power != 1 && power != 2) fail(ErrorCode::kModel, "'p' must be 1 or 2, not {}", power);
  Value* norm = builder.add(power == 1 ? "ReduceL1" : "ReduceL2", {input},
                            {{"axes", Dims{axis_attribute(source, -1, input->rank())}}});
  Value* is_zero = builder.add("Equal", {norm, builder.scalar(input->dtype, 0)});
  Value* divisor = builder.add("Where", {is_zero, builder.scalar(input->dtype, 1), norm});
  return {cast(builder, builder.add("Div", {input, divisor}), source.inputs[0]->dtype)};
}

// A canonical node names the channels' `axis`.
Values expand_local(Builder& builder, const SourceNode& source) {
  check_rank_at_least(*required_input(source, 0), 2, "the input");
  Attributes attributes = source.attributes;
  attributes.set("axis", int64_t{1});
  return {builder.add("LRN", source.inputs, std::move(attributes))};
}

void infer_local(ShapeRule& rule) {
  const int64_t size = rule.attributes().integer("size");
  if (size < 1 || size > kMaxElements) {
    fail(ErrorCode::kModel, "'size' must be from 1 to 2^40, not {}", size);
  }
  canonical_axis(rule.attributes().integer("axis"), rule.input(0).rank());
  rule.set_output(0, input_type(rule, 0, Types::kFloats), rule.input(0).shape);
}

void run_local(const Call& call) {
  constexpr float kUsualPower = 0.75F;
  const Attributes& attributes = call.attributes;
  const auto [outer, channels, inner] = AroundAxis(call.input(0).shape, attributes.integer("axis"));
  const int64_t size = attributes.integer("size");
  const double weight = attributes.real("alpha", 1e-4F) / static_cast<double>(size);
  const double bias = attributes.real("bias", 1);
  const double power = attributes.real("beta", kUsualPower);
  const std::span<const double> values = load<double>(call, call.input(0));
  const std::span<double> results = call.scratch.take<double>(std::ssize(values));
  for (int64_t plane = 0; plane < outer * channels; plane += channels) {
    for (int64_t row = plane; row < plane + channels; ++row) {
      const Range window =
          Range{row - (size - 1) / 2, row + size / 2 + 1}.intersect({plane, plane + channels});
      for (int64_t i = 0; i < inner; ++i) {
        double squares = 0;
        for (int64_t other = window.begin; other < window.end; ++other) {
          squares += values[other * inner + i] * values[other * inner + i];
        }
        const double base = bias + weight * squares;
        const double divisor =
            power == kUsualPower ? std::sqrt(base * std::sqrt(base)) : std::pow(base, power);
        results[row * inner + i] = values[row * inner + i] / divisor;
      }
    }
  }
  store(results, call.output());
}

Access local_access(const Node& node, size_t /*input*/, size_t axis) {
  if (static_cast<int64_t>(axis) != node.attributes.integer("axis")) return Access::same(axis);
  const int64_t size = node.attributes.integer("size");
  return {.kind = Access::Kind::kWindow,
          .axis = static_cast<int>(axis),
          .extent = size,
          .padding = (size - 1) / 2};
}

}  // namespace

void define_norms(OpSet& ops) {
  ops.add({
      .name = "MeanVarianceNormalization",
      .attributes = {{"axes"}, {"epsilon"}},
      .profile =
          reduction_profile("Standardises along axes.", nullptr, {"mean", "variance", "normalize"}),
      .expand = expand_mean_variance,
  });
  ops.add({
      .name = "LpNormalization",
      .attributes = {{"axis"}, {"p"}},
      .profile =
          reduction_profile("Divides by the norm along an axis.", nullptr, {"norm", "divide"}),
      .expand = expand_lp,
  });
  ops.add({
      .name = "LRN",
      .attributes = {{"alpha"},
                     {"beta"},
                     {"bias"},
                     {"size"},
                     {.name = "axis", .role = Role::kAxes, .internal = true}},
      .profile = reduction_profile("Divides by a power of the nearby channels' mean square.",
                                   local_access, {"sum of squares", "power", "divide"}),
      .expand = expand_local,
      .infer = infer_local,
      .run = run_local,
      .follows_layout = true,
  });
}

}  // namespace linnet::ops
