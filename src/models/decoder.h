// What all causal language models share: tokens, positions, attention and its cache.
#pragma once

#include <optional>

#include "models/checkpoint.h"
#include "models/layers.h"
#include "models/rotary.h"

namespace linnet::models {

class Decoder {
 public:
  // `inputs` are those that checkpoint.h lists.
  Decoder(Builder& builder, const Values& inputs, const DecoderSizes& sizes,
          const CheckpointOptions& options);

  const Expr& ids() const { return ids_; }
  Expr positions() const;  // int64 [length]

  const Dim& past() const { return past_; }

  // From [batch, length, heads * depth] to [batch, length, heads, depth].
  Expr heads_of(const Expr& packed) const;

  // Takes heads and gives them packed. A query sees `window` positions, its own the last, or all
  // up to its own. Call it once for each layer, in order.
  Expr attend(const Expr& queries, const Expr& keys, const Expr& values, double scale,
              std::optional<int64_t> window = std::nullopt);

  // The same for rows that hold the queries, then the keys, then the values.
  Expr attend_joined(const Expr& joined, double scale,
                     std::optional<int64_t> window = std::nullopt);

  // Later calls turn their queries and keys by their positions.
  void set_rotary(const RotarySettings& settings) { rotary_.emplace(settings, positions()); }

  // Later calls of attend() add these to their scores, which are [batch, heads, length, all
  // positions so far].
  void set_bias(const Expr& bias) { bias_ = bias; }

  // The positions of `x` whose logits are wanted.
  Expr wanted(const Expr& x) const;

 private:
  // That operator has no bias.
  bool attends_in_one_step() const { return cache_ != nullptr && bias_ == nullptr; }
  Expr add_cached_attention(Values inputs, double scale, std::optional<int64_t> window);
  Expr turned(const Expr& heads) const { return rotary_ ? rotary_->turn(heads) : heads; }
  Expr after_cached(const Expr& heads);

  Expr ids_;
  Expr cache_;  // as the last write left it; null if there is none
  Value* bias_ = nullptr;
  std::optional<Rotary> rotary_;
  Dim past_;
  int64_t key_heads_;
  int64_t head_depth_;
  bool only_last_;
  int64_t next_slot_ = 0;
};

}  // namespace linnet::models
