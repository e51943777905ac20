#include "ops/common/attention.h"

#include <cmath>

namespace linnet::ops {

Expr unpack_heads(const Expr& packed, const Dim& heads, std::string_view what) {
  const Dim depth = floor_div(packed.require_rank(3, what).size(2), heads);
  packed.builder().require_equal(
      packed.size(2), depth * heads,
      fmt::format("the last axis of {} does not divide into the heads", what));
  return packed.reshape({packed.size(0), packed.size(1), heads, depth});
}

Expr pack_heads(const Expr& heads) {
  return heads.reshape({heads.size(0), heads.size(1), heads.size(2) * heads.size(3)});
}

Expr swap_time_and_heads(const Expr& value) { return value.transpose({0, 2, 1, 3}); }

Expr split_heads(const Expr& packed, const Dim& heads, std::string_view what) {
  return swap_time_and_heads(unpack_heads(packed, heads, what));
}

Expr after_past(const Expr& past, const Expr& heads, std::string_view what) {
  if (past == nullptr) return heads;
  const Dim length = past.require_rank(4, what).size(2);
  past.require_shape({heads.size(0), heads.size(1), length, heads.size(3)}, what);
  return past.require_type(heads->dtype, what).concat(heads, 2);
}

Expr rotate(const Expr& x, const Expr& cosines, const Expr& sines, bool interleaved) {
  const size_t last = x->rank() - 1;
  const Dim pairs = cosines->shape.back();
  const Dim rest = x.size(last) - pairs * 2;
  x.builder().require_at_least(x.size(last), pairs * 2, "the heads are narrower than the rotation");
  const Expr wide = x.require_float("the rotated input").widened();
  const Expr first = wide.slice(last, 0, pairs, interleaved ? 2 : 1);
  const Expr second = interleaved ? wide.slice(last, 1, pairs, 2) : wide.slice(last, pairs, pairs);
  const Expr cos = cosines.widened().require_broadcasts_to(first->shape, "the cosines");
  const Expr sin = sines.widened().require_shape(cos->shape, "the sines");
  const Expr real = first * cos - second * sin;
  const Expr imaginary = first * sin + second * cos;
  Expr turned = interleaved
                    ? real.unsqueeze(last + 1).concat(imaginary.unsqueeze(last + 1), last + 1)
                    : real.concat(imaginary, last);
  turned = turned.reshape(joined(sizes_between(x->shape, 0, last), {pairs * 2}));
  if (rest != 0) turned = turned.concat(wide.slice(last, pairs * 2, rest), last);
  return turned.cast(x->dtype).reshape(x->shape);
}

Attention::Attention(const Expr& queries, const Expr& keys, const Expr& values,
                     std::optional<float> scale)
    : queries_(queries.require_rank(4, "the queries").require_float("the queries").widened()),
      keys_(keys.require_rank(4, "the keys").require_float("the keys").cast(queries_->dtype)),
      values_(values.require_rank(4, "the values").require_float("the values").cast(keys_->dtype)),
      bias_(queries.builder(), nullptr),
      sink_(queries.builder(), nullptr) {
  Builder& builder = queries.builder();
  const Dim& depth = queries.size(3);
  keys.require_shape({queries.size(0), keys.size(1), keys.size(2), depth}, "the keys");
  values.require_shape(joined(sizes_between(keys->shape, 0, 3), {values.size(3)}), "the values");
  builder.require_at_least(keys.size(1), 1, "there are no key heads");
  builder.require_equal(queries.size(1), floor_div(queries.size(1), keys.size(1)) * keys.size(1),
                        "the query heads are not a multiple of the key heads");
  builder.require_at_least(depth, 1, "the heads are empty");
  if (scale) {
    scale_ = *scale;
  } else if (const std::optional<int64_t> known = depth.constant()) {
    scale_ = static_cast<float>(1 / std::sqrt(static_cast<double>(*known)));
  } else {
    queries_ = queries_ / size_as_tensor(builder, depth).cast(queries_->dtype).apply("Sqrt");
  }
}

Dims Attention::score_shape() const {
  return {queries_.size(0), queries_.size(1), queries_.size(2), keys_.size(2)};
}

void Attention::set_sink(const Expr& scores) {
  const Dim& heads = queries_.size(1);
  sink_ = scores.require_shape({heads}, "the sink").cast(queries_->dtype).reshape({heads, 1, 1});
}

void Attention::add_bias(const Expr& bias, std::string_view what) {
  bias.require_broadcasts_to(score_shape(), what);
  bias_ = plus_optional(bias.cast(queries_->dtype), bias_);
}

void Attention::keep_where(const Expr& visible, double penalty, std::string_view what) {
  visible.require_broadcasts_to(score_shape(), what);
  const Expr zero = queries_.scalar(0);
  bias_ = plus_optional(visible.choose(zero, zero.scalar(penalty)), bias_);
}

void Attention::begin_keys_at(const Dim& offset) {
  begin_ = queries_.builder().symbols().max(begin_.value_or(offset), offset);
}

void Attention::end_keys_at(const Dim& offset) {
  end_ = queries_.builder().symbols().min(end_.value_or(offset), offset);
}

// Floats, since those have tuned comparisons.
Expr Attention::key_positions() const {
  constexpr int64_t kLargestExactFloat = int64_t{1} << 24;
  keys_.builder().require_at_least(kLargestExactFloat, keys_.size(2), "there are too many keys");
  return positions(keys_.builder(), keys_.size(2)).cast(DType::kF32);
}

void Attention::begin_keys_at(const Expr& position, double penalty) {
  keep_where(key_positions().apply("GreaterOrEqual", position.cast(DType::kF32)), penalty,
             "the mask");
}

void Attention::end_keys_at(const Expr& position, double penalty) {
  keep_where(key_positions().apply("Less", position.cast(DType::kF32)), penalty, "the mask");
}

Expr Attention::result() const {
  if (cap_ > 0 || sink_ != nullptr) return average(weights(biased(capped(scores()))));
  Values inputs = {queries_, keys_, values_};
  if (bias_ != nullptr) inputs.push_back(bias_);
  Attributes attributes = {{"scale", scale_}, {"zero_masked_rows", int64_t{1}}};
  if (begin_ || end_) {
    attributes.set("window",
                   Dims{begin_.value_or(-queries_.size(2)), end_.value_or(keys_.size(2))});
  }
  Builder& builder = queries_.builder();
  return {builder, builder.add("ScaledDotProductAttention", std::move(inputs), attributes)};
}

// The heads that share a key head become more rows, so that the keys are not repeated.
Expr Attention::grouped_product(const Expr& left, const Expr& right) {
  const Dim rows = floor_div(left.size(1), right.size(1)) * left.size(2);
  const Expr grouped = left.size(1) == right.size(1)
                           ? left
                           : left.reshape({left.size(0), right.size(1), rows, left.size(3)});
  return grouped.apply("MatMul", right)
      .reshape(joined(sizes_between(left->shape, 0, 3), {right.size(3)}));
}

Expr Attention::scores() const {
  return grouped_product(queries_, keys_.transpose({0, 1, 3, 2})) * scale_;
}

Expr Attention::capped(const Expr& scores) const {
  return cap_ > 0 ? (scores / cap_).apply("Tanh") * cap_ : scores;
}

Expr Attention::biased(const Expr& scores) const {
  Builder& builder = queries_.builder();
  const auto from_query = [&](const Dim& offset) {
    return positions(builder, queries_.size(2), 1) + size_as_tensor(builder, offset);
  };
  Attention masked = *this;
  if (begin_) masked.begin_keys_at(from_query(*begin_), kHidden);
  if (end_) masked.end_keys_at(from_query(*end_), kHidden);
  return plus_optional(scores, masked.bias_).reshape(scores->shape);
}

Expr Attention::weights(const Expr& scores) const {
  const Attributes along_keys = {{"axis", int64_t{3}}};
  if (sink_ != nullptr) {
    const Expr column = sink_.expand(joined(sizes_between(scores->shape, 0, 3), {1}));
    return scores.concat(column, 3).apply("Softmax", along_keys).slice(3, 0, scores.size(3));
  }
  const Expr sees_nothing = scores.reduce("ReduceMax", 3).apply("Equal", scores.scalar(kHidden));
  return sees_nothing.choose(scores.scalar(0), scores.apply("Softmax", along_keys));
}

Expr Attention::average(const Expr& weights) const {
  return swap_time_and_heads(grouped_product(weights, values_));
}

Profile attention_profile(std::string_view summary) {
  Profile profile = contraction_profile(summary, nullptr,
                                        {"packed_gemm", "max_reduction", "streaming_state_update"});
  profile.computation_structures.add(Structure::kWeightedAggregation);
  profile.pipeline = {"split heads", "append to the cache", "mask", "attend"};
  return profile;
}

}  // namespace linnet::ops
