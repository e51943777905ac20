// ONNX's own Attention and FlexAttention.
#include <algorithm>

#include "ir/subgraph.h"
#include "ops/common/attention.h"

namespace linnet::ops {
namespace {

std::optional<float> scale_of(const Attributes& attributes) {
  return attributes.has("scale") ? std::optional(attributes.real("scale", 1)) : std::nullopt;
}

// Narrower types than float32 are asked for to save time, which they would not.
Expr in_softmax_precision(const Expr& queries, const Attributes& attributes) {
  if (!attributes.has("softmax_precision")) return queries;
  const DType dtype = type_attribute(attributes, "softmax_precision");
  if (!is_float(dtype)) {
    fail(ErrorCode::kModel, "'softmax_precision' must be a floating-point type, not {}",
         name_of(dtype));
  }
  return dtype == DType::kF64 ? queries.cast(dtype) : queries;
}

Expr heads_of(const Expr& input, const Attributes& attributes, std::string_view count,
              std::string_view what) {
  if (input->rank() == 3) return split_heads(input, count_attribute(attributes, count), what);
  input.require_rank(4, what);
  if (attributes.has(count)) {
    input.builder().require_equal(input.size(1), attributes.integer(count),
                                  fmt::format("{} do not have '{}' heads", what, count));
  }
  return input;
}

void apply_mask(Attention& attention, Expr mask, int64_t opset) {
  const bool is_boolean = mask->dtype == DType::kBool;
  if (!is_boolean) mask = is_integer(mask->dtype) ? mask.cast(DType::kF32) : mask.widened();
  const Dim keys = attention.score_shape()[3];
  if (opset >= 24 && mask->rank() > 0) {
    const Dim covered = mask->shape.back();
    mask.builder().require_at_least(keys, covered, "the mask is longer than the keys");
    mask = mask.pad(mask->rank() - 1, 0, keys - covered, is_boolean ? 0 : kHidden);
  }
  is_boolean ? attention.keep_where(mask, kHidden, "the mask")
             : attention.add_bias(mask, "the mask");
}

std::optional<int64_t> window_size(const Attributes& attributes, std::string_view name) {
  const int64_t size = attributes.integer(name, -1);
  if (size < -1) fail(ErrorCode::kModel, "'{}' must be -1 or more, not {}", name, size);
  return size == -1 ? std::nullopt : std::optional(std::min(size, kMaxElements));
}

// The queries follow the `past` keys, or else are the last of each item's `lengths` keys.
void limit_keys(Attention& attention, const Attributes& attributes, const Dim& past,
                const Expr& lengths) {
  const std::optional<int64_t> left = window_size(attributes, "left_window_size");
  std::optional<int64_t> right = window_size(attributes, "right_window_size");
  if (flag_attribute(attributes, "is_causal")) right = 0;
  if (lengths == nullptr) {
    if (left) attention.begin_keys_at(past - *left);
    if (right) attention.end_keys_at(past + *right + 1);
    return;
  }

  const Dims scores = attention.score_shape();
  const Expr end = lengths.require_shape({scores[0]}, "the key lengths")
                       .require_below(scores[3] + 1, "a key length")
                       .reshape({scores[0], 1, 1, 1});
  if (!left && !right) return attention.end_keys_at(end, kHidden);
  Builder& builder = lengths.builder();
  const Expr own = end - size_as_tensor(builder, scores[2]) + positions(builder, scores[2], 1);
  if (left) attention.begin_keys_at(own + static_cast<double>(-*left), kHidden);
  attention.end_keys_at(right ? end.apply("Min", own + static_cast<double>(*right + 1)) : end,
                        kHidden);
}

Expr scores_at_stage(const Attention& attention, int64_t stage) {
  Expr scores = attention.scores();
  if (stage >= 1) scores = attention.capped(scores);
  if (stage >= 2) scores = attention.biased(scores);
  return stage == 3 ? attention.weights(scores) : scores;
}

Values expand(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  const Expr past_keys = inputs.optional(4);
  if ((past_keys == nullptr) != (inputs.optional(5) == nullptr)) {
    fail(ErrorCode::kModel, "the past keys and the past values must be given together");
  }
  if (past_keys != nullptr && inputs.optional(6) != nullptr) {
    fail(ErrorCode::kModel, "key lengths cannot be given with past keys");
  }
  const int64_t stage = attributes.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) {
    fail(ErrorCode::kModel, "'qk_matmul_output_mode' must be from 0 to 3, not {}", stage);
  }

  const Expr queries = heads_of(inputs[0], attributes, "q_num_heads", "the queries");
  const Expr keys = after_past(
      past_keys, heads_of(inputs[1], attributes, "kv_num_heads", "the keys"), "the past keys");
  const Expr values =
      after_past(inputs.optional(5), heads_of(inputs[2], attributes, "kv_num_heads", "the values"),
                 "the past values");
  Attention attention(in_softmax_precision(queries, attributes), keys, values,
                      scale_of(attributes));
  attention.set_cap(attributes.real("softcap", 0));
  if (inputs.optional(3) != nullptr) apply_mask(attention, inputs[3], source.opset);
  limit_keys(attention, attributes, past_keys != nullptr ? past_keys.size(2) : Dim(0),
             inputs.optional(6));

  const Expr result = attention.result().cast(queries->dtype);
  Values outputs = {inputs[0]->rank() == 3 ? pack_heads(result) : swap_time_and_heads(result), keys,
                    values};
  if (source.wants(3)) outputs.push_back(scores_at_stage(attention, stage).cast(queries->dtype));
  return outputs;
}

// Through the graph in the attribute `name`, if there is one. That graph works in `dtype`.
Expr modified(const Expr& value, const Attributes& attributes, std::string_view name, DType dtype) {
  if (!attributes.has(name)) return value;
  const Values results =
      attributes.object<Subgraph>(name).add_to(value.builder(), {value.cast(dtype)});
  if (results.size() != 1) fail(ErrorCode::kModel, "'{}' must have one output", name);
  return Expr(value.builder(), results[0])
      .require_shape(value->shape, fmt::format("the output of '{}'", name))
      .cast(value->dtype)
      .reshape(value->shape);
}

Values expand_flex(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  const DType dtype = inputs[0]->dtype;
  const Attention attention(in_softmax_precision(inputs[0], attributes), inputs[1], inputs[2],
                            scale_of(attributes));
  if (!attributes.has("score_mod") && !attributes.has("prob_mod")) {
    return {swap_time_and_heads(attention.result().cast(dtype))};
  }
  const Expr scores = attention.scores();
  const DType precision = attributes.has("softmax_precision")
                              ? type_attribute(attributes, "softmax_precision")
                              : scores->dtype;
  const Expr weights = attention.weights(modified(scores, attributes, "score_mod", precision));
  const Expr result = attention.average(modified(weights, attributes, "prob_mod", precision));
  return {swap_time_and_heads(result.cast(dtype))};
}

}  // namespace

void define_standard_attention(OpSet& ops) {
  ops.add({
      .name = "Attention",
      .inputs = {3, 7},
      .outputs = {1, 4},
      .attributes = {{"is_causal"},
                     {"kv_num_heads"},
                     {"left_window_size"},
                     {"q_num_heads"},
                     {"qk_matmul_output_mode"},
                     {"right_window_size"},
                     {"scale"},
                     {"softcap"},
                     {"softmax_precision"}},
      .profile = attention_profile("Attends to keys and values, with masks and a cache."),
      .expand = expand,
  });
  ops.add({
      .name = "ai.onnx.preview.FlexAttention",
      .inputs = {3, 3},
      .attributes = {{"prob_mod"}, {"scale"}, {"score_mod"}, {"softmax_precision"}},
      .profile = attention_profile("Attends, with graphs that change the scores and the weights."),
      .expand = expand_flex,
  });
}

}  // namespace linnet::ops
