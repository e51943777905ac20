// The normalisations that ONNX Runtime's optimisers join with the work before them.
#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

constexpr float kFusedEpsilon = 1e-12F;

Attributes along_last_axis(const Expr& x, const SourceNode& source) {
  check_rank_at_least(*x, 1, "input 0");
  return {{"axis", std::ssize(x->shape) - 1},
          {"epsilon", source.attributes.real("epsilon", kFusedEpsilon)}};
}

// 1 / sqrt(mean(x^2) + epsilon), over the axes from `axis` on.
Expr inverse_root_mean_square(const Expr& x, const Attributes& canonical) {
  const Expr wide = x.cast(DType::kF32);
  const Dims axes =
      sizes_between(to_dims(all_axes(x->rank())), canonical.integer("axis"), x->rank());
  const Expr mean = (wide * wide).apply("ReduceMean", {{"axes", axes}});
  return (mean + canonical.real("epsilon", 0)).apply("Sqrt").apply("Reciprocal");
}

Values expand_simplified(Builder& builder, const SourceNode& source) {
  const Expr x = Inputs(builder, source)[0];
  const Attributes attributes = {{"axis", axis_attribute(source, -1, x->rank())},
                                 {"epsilon", source.attributes.real("epsilon", 1e-5F)}};
  Values outputs = {add_from_source(builder, "RMSNormalization", source.inputs, attributes)};
  if (source.wants(1)) outputs.push_back(inverse_root_mean_square(x, attributes));
  return outputs;
}

template <bool kCentred>
Values expand_skip(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Expr input = inputs[0].require_float("input 0");
  const Attributes attributes = along_last_axis(input, source);
  const Expr bias = inputs.optional(kCentred ? 4 : 3);
  if (bias != nullptr) bias.require_shape({input->shape.back()}, "the bias");
  const Expr skip = inputs[1].require_broadcasts_to(input->shape, "the skip input");
  const Expr sum = plus_optional(input.widened(), bias.widened()) + skip.widened();

  Values operands = {sum, inputs[2].widened()};
  if (kCentred && inputs.optional(3) != nullptr) operands.push_back(inputs[3].widened());
  const Expr result(builder, builder.add(kCentred ? "LayerNormalization" : "RMSNormalization",
                                         operands, attributes));
  Values outputs = {result.cast(input->dtype), nullptr, nullptr, nullptr};
  if (source.wants(1) || source.wants(2)) {
    const Expr wide = sum.cast(DType::kF32);
    const size_t last = input->rank() - 1;
    const Expr mean = kCentred
                          ? wide.reduce("ReduceMean", last)
                          : wide.scalar(0).expand(joined(sizes_between(sum->shape, 0, last), {1}));
    outputs[1] = mean;
    outputs[2] = inverse_root_mean_square(wide - mean, attributes);
  }
  if (source.wants(3)) outputs[3] = sum.cast(input->dtype);
  return outputs;
}

Expr look_up(const Expr& table, const Expr& ids, std::string_view what) {
  table.require_rank(2, "an embedding table").require_float("an embedding table");
  return table.gather(ids.require_below(table.size(0), what)).widened();
}

// The number of tokens in each row that are not padding; 0 without a mask.
Expr mask_lengths(const Expr& mask, const Expr& ids) {
  const Dims batch = {ids.size(0)};
  if (mask == nullptr) return ids.scalar(0).cast(DType::kI32).expand(batch);
  const Expr counted = mask.require_shape(ids->shape, "the mask").apply("Equal", mask.scalar(1));
  return counted.cast(DType::kI32).reduce("ReduceSum", 1).reshape(batch);
}

Values expand_embed(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Expr ids = inputs[0].require_rank(2, "the ids");
  const Expr position_ids = inputs.optional(8) != nullptr
                                ? inputs[8].require_broadcasts_to(ids->shape, "the positions")
                                : positions(builder, ids.size(1));
  Expr sum = look_up(inputs[2], ids, "an id") + look_up(inputs[3], position_ids, "a position");
  if (inputs.optional(1) != nullptr) {
    sum =
        sum + look_up(inputs[4], inputs[1].require_shape(ids->shape, "the segments"), "a segment");
  }
  const DType dtype = inputs[2]->dtype;
  const Expr result(
      builder, builder.add("LayerNormalization", {sum, inputs[5].widened(), inputs[6].widened()},
                           along_last_axis(sum, source)));
  Values outputs = {result.cast(dtype), nullptr, nullptr};
  if (source.wants(1)) outputs[1] = mask_lengths(inputs.optional(7), ids);
  if (source.wants(2)) outputs[2] = sum.cast(dtype);
  return outputs;
}

}  // namespace

void define_fused_normalizations(OpSet& ops) {
  ops.add({
      .name = "SimplifiedLayerNormalization",
      .inputs = {2, 2},
      .outputs = {1, 2},
      .attributes = {{"axis", Role::kAxes}, {"epsilon"}, {"stash_type"}},
      .profile = reduction_profile("Computes RMSNormalization, under ONNX Runtime's name for it.",
                                   nullptr, {"mean square", "normalize", "scale"}),
      .expand = expand_simplified,
  });
  ops.add({
      .name = "com.microsoft.SkipLayerNormalization",
      .inputs = {3, 5},
      .outputs = {1, 4},
      .attributes = {{"epsilon"}},
      .profile =
          reduction_profile("Adds a bias and a residual, and standardises each row.", nullptr,
                            {"add", "mean", "variance", "normalize", "scale and shift"}),
      .expand = expand_skip<true>,
  });
  ops.add({
      .name = "com.microsoft.SkipSimplifiedLayerNormalization",
      .inputs = {3, 4},
      .outputs = {1, 4},
      .attributes = {{"epsilon"}},
      .profile = reduction_profile(
          "Adds a bias and a residual, and divides each row by its root mean square.", nullptr,
          {"add", "mean square", "normalize", "scale"}),
      .expand = expand_skip<false>,
  });
  ops.add({
      .name = "com.microsoft.EmbedLayerNormalization",
      .inputs = {1, 9},
      .outputs = {1, 3},
      .attributes = {{"epsilon"}, {"mask_index_type"}},
      .profile = reduction_profile(
          "Sums the embeddings of words, positions and segments, and standardises them.", nullptr,
          {"look up", "add", "mean", "variance", "normalize", "scale and shift"}),
      .expand = expand_embed,
  });
}

}  // namespace linnet::ops
