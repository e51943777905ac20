// GroupNormalization, and InstanceNormalization, which has a group for each channel. A canonical
// node has a scale and a bias for each channel. `axis` and `batch_axis` say where the channels and
// the batch are, and the statistics cover all other axes. Moments gives just the statistics, of a
// signal [batch, time, channels].

#include <cmath>
#include <numeric>
#include <optional>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// Without `groups`, each channel is its own.
Value* add_normalization(Builder& builder, const SourceNode& source, Values inputs, int64_t axis,
                         std::optional<int64_t> groups) {
  Attributes attributes = {{"axis", axis},
                           {"batch_axis", int64_t{0}},
                           {"epsilon", source.attributes.real("epsilon", 1e-5F)}};
  if (groups) attributes.set("num_groups", *groups);
  return builder.add("GroupNormalization", std::move(inputs), std::move(attributes));
}

int64_t group_count(const Attributes& attributes, std::string_view name) {
  const int64_t groups = attributes.integer(name);
  if (groups < 1) fail(ErrorCode::kModel, "'{}' must be positive, not {}", name, groups);
  return groups;
}

// For a scale and a bias that have an entry for each group.
Value* normalize_with_group_parameters(Builder& builder, const SourceNode& source, Value* input,
                                       int64_t groups) {
  const Dim members = floor_div(input->shape[1], groups);
  Values inputs = {input};
  for (const size_t index : {1, 2}) {
    Value* parameter = required_input(source, index);
    builder.require_equal(product(parameter->shape), groups,
                          "the scale and the bias must have an entry for each group");
    Value* repeated = builder.add("Expand", {reshape(builder, parameter, {groups, 1})},
                                  {{"shape", Dims{groups, members}}});
    inputs.push_back(reshape(builder, repeated, {members * groups}));
  }
  return add_normalization(builder, source, std::move(inputs), 1, groups);
}

Values expand_group(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  check_rank_at_least(*input, 2, "the input");
  const int64_t groups = group_count(source.attributes, "num_groups");
  if (source.opset < 21) return {normalize_with_group_parameters(builder, source, input, groups)};
  return {add_normalization(builder, source, source.inputs, 1, groups)};
}

// PyTorch writes a GroupNorm as an InstanceNormalization of its input reshaped to [batch, groups,
// rest]. Gives that input, on which a change of layout is still possible; or else null.
Value* before_grouping(const Value& grouped) {
  if (grouped.producer == nullptr || !grouped.producer->is("Reshape")) return nullptr;
  Value* image = grouped.producer->inputs[0];
  if (image->rank() < 3 || image->shape[0] != grouped.shape[0]) return nullptr;
  const int64_t channels = image->shape[1].constant().value_or(0);
  const int64_t groups = grouped.shape[1].constant().value_or(0);
  return channels > 0 && groups > 0 && channels % groups == 0 ? image : nullptr;
}

Values expand_instance(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  check_rank_at_least(*input, 2, "the input");
  Value* image = before_grouping(*input);
  if (image == nullptr) return {add_normalization(builder, source, source.inputs, 1, std::nullopt)};
  const int64_t groups = input->shape[1].evaluate({});
  Value* result = normalize_with_group_parameters(builder, source, image, groups);
  return {reshape(builder, result, input->shape)};
}

Values expand_microsoft(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  Value* input = required_input(source, 0);
  check_rank_at_least(*input, 2, "the input");
  const int64_t activation = attributes.integer("activation");
  if (activation != 0 && activation != 1) {
    fail(ErrorCode::kModel, "'activation' must be 0 or 1, not {}", activation);
  }
  const Values inputs = {input, cast(builder, required_input(source, 1), input->dtype),
                         cast(builder, required_input(source, 2), input->dtype)};
  const int64_t axis =
      attributes.integer("channels_last", 1) != 0 ? std::ssize(input->shape) - 1 : 1;
  Value* result =
      add_normalization(builder, source, inputs, axis, group_count(attributes, "groups"));
  if (activation == 0) return {result};
  return {builder.add("Mul", {result, builder.add("Sigmoid", {result})})};
}

void infer(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  const Dims& shape = rule.input(0).shape;
  canonical_axis(attributes.integer("batch_axis"), shape.size());
  if (attributes.integer("batch_axis") == attributes.integer("axis")) {
    fail(ErrorCode::kModel, "the batch and the channels cannot share an axis");
  }
  const Dim& channels = shape[canonical_axis(attributes.integer("axis"), shape.size())];
  if (attributes.has("num_groups")) {
    const int64_t groups = group_count(attributes, "num_groups");
    rule.require_equal(channels, floor_div(channels, groups) * groups,
                       "the channels are not a multiple of the number of groups");
  }
  for (const size_t index : {1, 2}) {
    rule.require_equal(product(rule.input(index).shape), channels,
                       "the scale and the bias must have an entry for each channel");
  }
  rule.set_output(0, common_type(rule, Types::kFloats), shape);
}

void run(const Call& call) {
  const TensorView& input = call.input(0);
  const size_t batch_axis = call.attributes.integer("batch_axis");
  const size_t channel_axis = call.attributes.integer("axis");
  const Shape dense = input.shape.strides();
  Shape shape = {input.shape[batch_axis], input.shape[channel_axis]};
  Shape strides = {dense[batch_axis], dense[channel_axis]};
  for (size_t axis = 0; axis < dense.rank(); ++axis) {
    if (axis == batch_axis || axis == channel_axis) continue;
    shape.push_back(input.shape[axis]);
    strides.push_back(dense[axis]);
  }
  const TensorView ordered = rearranged(call, input, shape, strides);
  const std::span<double> values = load<double>(call, ordered);
  const std::span<const double> scale = load<double>(call, call.input(1));
  const std::span<const double> bias = load<double>(call, call.input(2));
  const double epsilon = call.attributes.real("epsilon", 0);
  const int64_t positions = shape.elements(2, shape.rank());
  const int64_t members = shape[1] / call.attributes.integer("num_groups", shape[1]);
  for (int64_t first = 0; first < shape[0] * shape[1]; first += members) {
    const std::span<double> group = values.subspan(first * positions, members * positions);
    const auto count = static_cast<double>(group.size());
    const double mean = std::accumulate(group.begin(), group.end(), 0.0) / count;
    double squares = 0;
    for (const double value : group) squares += (value - mean) * (value - mean);
    const double inverse = 1 / std::sqrt(squares / count + epsilon);
    for (int64_t member = 0; member < members; ++member) {
      const int64_t channel = (first + member) % shape[1];
      for (double& value : group.subspan(member * positions, positions)) {
        value = (value - mean) * inverse * scale[channel] + bias[channel];
      }
    }
  }
  store(values, ordered);
  copy_strided(size_of(input.dtype), shape, ordered.data, shape.strides(), call.output().data,
               strides);
}

Access access(const Node& node, size_t input, size_t axis) {
  const auto is = [&](std::string_view name) {
    return node.attributes.integer(name) == static_cast<int64_t>(axis);
  };
  const bool alone = is("axis") && !node.attributes.has("num_groups");
  if (input != 0) return alone ? Access::same(0) : Access::whole();
  return is("batch_axis") || alone ? Access::same(axis) : Access::whole();
}

void infer_moments(ShapeRule& rule) {
  Dims shape = rule.input(0).shape;
  check_count(shape.size(), 3, "the input's shape");
  shape[1] = 1;
  for (const size_t output : {0, 1})
    rule.set_output(output, common_type(rule, Types::kFloats), shape);
}

void run_moments(const Call& call) {
  const Shape& shape = call.input(0).shape;
  const std::span<const double> values = load<double>(call, call.input(0));
  const std::span<double> means = call.scratch.make<double>(shape[0] * shape[2]);
  const std::span<double> factors = call.scratch.make<double>(means.size());
  const auto count = static_cast<double>(shape[1]);
  const auto line_of = [&](int64_t i) {
    return i / (shape[1] * shape[2]) * shape[2] + i % shape[2];
  };
  for (int64_t i = 0; i < std::ssize(values); ++i) means[line_of(i)] += values[i];
  for (double& mean : means) mean /= count;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const double deviation = values[i] - means[line_of(i)];
    factors[line_of(i)] += deviation * deviation;
  }
  const double epsilon = call.attributes.real("epsilon", 0);
  for (double& factor : factors) factor = 1 / std::sqrt(factor / count + epsilon);
  store(means, call.output(0));
  store(factors, call.output(1));
}

Access moments_access(const Node& /*node*/, size_t /*input*/, size_t axis) {
  return axis == 1 ? Access::whole() : Access::same(axis);
}

Profile profile(std::string_view summary, AccessRule rule = nullptr) {
  return reduction_profile(summary, rule, {"mean", "variance", "normalize", "scale and shift"});
}

}  // namespace

void define_group_normalization(OpSet& ops) {
  ops.add({
      .name = "GroupNormalization",
      .inputs = {3, 3},
      .attributes = {{"epsilon"},
                     {"num_groups"},
                     {"stash_type"},
                     {.name = "axis", .role = Role::kAxes, .internal = true},
                     {.name = "batch_axis", .role = Role::kAxes, .internal = true}},
      .profile = profile("Standardises groups of channels, then scales and shifts each.", access),
      .expand = expand_group,
      .infer = infer,
      .run = run,
      .follows_layout = true,
  });
  ops.add({
      .name = "linnet.Moments",
      .internal = true,
      .inputs = {1, 1},
      .outputs = {2, 2},
      .attributes = {{"epsilon"}},
      .profile = reduction_profile("Gives each channel's mean and inverse deviation over time.",
                                   moments_access, {"mean", "variance"}),
      .infer = infer_moments,
      .run = run_moments,
  });
  ops.add({
      .name = "InstanceNormalization",
      .inputs = {3, 3},
      .attributes = {{"epsilon"}},
      .profile = profile("Standardises each channel of each image, then scales and shifts it."),
      .expand = expand_instance,
  });
  ops.add({
      .name = "com.microsoft.GroupNorm",
      .inputs = {3, 3},
      .attributes = {{"activation"}, {"channels_last"}, {"epsilon"}, {"groups"}},
      .profile = profile("GroupNormalization in either layout, with an optional SiLU after it."),
      .expand = expand_microsoft,
  });
}

}  // namespace linnet::ops
