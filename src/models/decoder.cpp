#include "models/decoder.h"

#include "ops/common/attention.h"

namespace linnet::models {

Decoder::Decoder(Builder& builder, const Values& inputs, const DecoderSizes& sizes,
                 const CheckpointOptions& options)
    : ids_(builder, inputs[0]),
      cache_(builder, options.has_cache ? inputs[1] : nullptr),
      past_(options.has_cache ? inputs[2]->shape[0] : 0),
      key_heads_(sizes.key_heads),
      head_depth_(sizes.head_depth),
      only_last_(options.only_last_logits) {
  builder.set_name("input_ids");
  builder.require_at_least(ids_.size(1), 1, "there is no token");
  builder.require_at_least(sizes.context, past_ + ids_.size(1),
                           "the context is shorter than the tokens");
  ids_ = ids_.require_below(sizes.vocabulary, "a token");
}

Expr Decoder::positions() const {
  Builder& builder = ids_.builder();
  return ops::positions(builder, ids_.size(1)) + ops::size_as_tensor(builder, past_);
}

Expr Decoder::heads_of(const Expr& packed) const {
  return packed.reshape(
      {packed.size(0), packed.size(1), floor_div(packed.size(2), head_depth_), head_depth_});
}

// Attention reads the cache through these slices where it lies, so nothing old is copied.
Expr Decoder::after_cached(const Expr& heads) {
  if (cache_ == nullptr) return heads;
  const int64_t slot = next_slot_++;
  cache_ = cache_.apply("linnet.WriteSlice", heads,
                        {{"starts", Dims{slot, 0, past_, 0}}, {"in_place", int64_t{1}}});
  return cache_.slice(0, slot, 1).slice(2, 0, past_ + heads.size(2));
}

Expr Decoder::add_cached_attention(Values inputs, double scale, std::optional<int64_t> window) {
  inputs.push_back(cache_);
  if (rotary_) inputs.insert(inputs.end(), {rotary_->cosines(), rotary_->sines()});
  Attributes attributes = {
      {"past", Dims{past_}}, {"scale", static_cast<float>(scale)}, {"slot", next_slot_}};
  if (window) attributes.set("window", *window);
  next_slot_ += 2;
  return ops::add_from_source(ids_.builder(), "linnet.CachedAttention", inputs, attributes);
}

Expr Decoder::attend_joined(const Expr& joined, double scale, std::optional<int64_t> window) {
  if (attends_in_one_step()) return add_cached_attention({joined, nullptr, nullptr}, scale, window);
  const Expr heads = heads_of(joined);
  const Dim queries = heads.size(2) - 2 * key_heads_;
  return attend(heads.slice(2, 0, queries), heads.slice(2, queries, key_heads_),
                heads.slice(2, queries + key_heads_, key_heads_), scale, window);
}

Expr Decoder::attend(const Expr& queries, const Expr& keys, const Expr& values, double scale,
                     std::optional<int64_t> window) {
  if (attends_in_one_step()) {
    const auto packed = [](const Expr& heads) {
      return heads.reshape({heads.size(0), heads.size(1), heads.size(2) * heads.size(3)});
    };
    return add_cached_attention({packed(queries), packed(keys), packed(values)}, scale, window);
  }
  const Expr all_keys = after_cached(ops::swap_time_and_heads(turned(keys)));
  const Expr all_values = after_cached(ops::swap_time_and_heads(values));
  ops::Attention attention(ops::swap_time_and_heads(turned(queries)), all_keys, all_values,
                           static_cast<float>(scale));
  if (bias_ != nullptr) attention.add_bias({ids_.builder(), bias_}, "the bias");
  attention.end_keys_at(past_ + 1);
  if (window) attention.begin_keys_at(past_ + 1 - *window);
  return ops::pack_heads(attention.result());
}

Expr Decoder::wanted(const Expr& x) const { return only_last_ ? x.slice(1, x.size(1) - 1, 1) : x; }

}  // namespace linnet::models
