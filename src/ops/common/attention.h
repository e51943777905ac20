// What the expansions of all the attention operators share. Heads are [batch, heads, time, depth].
#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include "ops/common/expr.h"

namespace linnet::ops {

// From [batch, time, heads * depth] to [batch, time, heads, depth], and back.
Expr unpack_heads(const Expr& packed, const Dim& heads, std::string_view what);
Expr pack_heads(const Expr& heads);

// Between [batch, time, heads, depth] and [batch, heads, time, depth].
Expr swap_time_and_heads(const Expr& value);

Expr split_heads(const Expr& packed, const Dim& heads, std::string_view what);

// `heads` after those of a cache, which may be left out.
Expr after_past(const Expr& past, const Expr& heads, std::string_view what);

// Turns pairs of the leading elements along the last axis by the given angles. A pair is two
// neighbours if `interleaved`, and otherwise one from each half. The tables broadcast to the pairs.
Expr rotate(const Expr& x, const Expr& cosines, const Expr& sines, bool interleaved);

// Softmax(cap(scale * Q K^T) + bias) V, in float32 or wider.
class Attention {
 public:
  // Without a scale, it is 1 / sqrt(depth).
  Attention(const Expr& queries, const Expr& keys, const Expr& values, std::optional<float> scale);

  // [batch, heads, queries, keys]
  Dims score_shape() const;

  void set_cap(float cap) { cap_ = cap; }  // cap * tanh(score / cap), if it is positive

  // A score for each head that takes a share of the softmax, and has no value.
  void set_sink(const Expr& scores);

  // These broadcast to the scores.
  void add_bias(const Expr& bias, std::string_view what);
  void keep_where(const Expr& visible, double penalty, std::string_view what);

  // Query i sees no key before i + offset; none from i + offset on.
  void begin_keys_at(const Dim& offset);
  void end_keys_at(const Dim& offset);

  // The same for positions in an integer tensor, which broadcasts to [batch, 1, queries, 1].
  void begin_keys_at(const Expr& position, double penalty);
  void end_keys_at(const Expr& position, double penalty);

  // [batch, queries, heads, width], with zeros for a query that sees no key. No scores are stored,
  // unless there is a cap or a sink.
  Expr result() const;

  // The stages, spelled out. Each takes the result of the one before.
  Expr scores() const;
  Expr capped(const Expr& scores) const;
  Expr biased(const Expr& scores) const;
  Expr weights(const Expr& scores) const;
  Expr average(const Expr& weights) const;

 private:
  Expr key_positions() const;
  static Expr grouped_product(const Expr& left, const Expr& right);

  Expr queries_;
  Expr keys_;
  Expr values_;
  Expr bias_;  // may be null
  Expr sink_;  // likewise
  float scale_ = 1;
  float cap_ = 0;
  std::optional<Dim> begin_;
  std::optional<Dim> end_;
};

// The penalty that leaves a key no weight at all.
inline constexpr double kHidden = -std::numeric_limits<double>::infinity();

// For an operator that expands into an Attention.
Profile attention_profile(std::string_view summary);

}  // namespace linnet::ops
