#include "models/encoder.h"

#include <algorithm>
#include <cmath>

#include "ops/common/attention.h"

namespace linnet::models {
namespace {

// Half of the buckets hold one distance each, and the others widen geometrically. The arithmetic is
// float32, as in training, since some distances lie just on an edge.
int64_t bucket_of(int64_t distance, int64_t buckets, int64_t max_distance) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  const auto span =
      static_cast<float>(std::log(static_cast<double>(max_distance) / static_cast<double>(exact)));
  const float share = std::log(static_cast<float>(distance) / static_cast<float>(exact)) / span;
  return std::min(exact + static_cast<int64_t>(share * static_cast<float>(buckets - exact)),
                  buckets - 1);
}

}  // namespace

Expr checked_tokens(const Expr& ids, int64_t vocabulary, int64_t context) {
  Builder& builder = ids.builder();
  builder.set_name("input_ids");
  builder.require_at_least(ids.size(1), 1, "there is no token");
  builder.require_at_least(context, ids.size(1), "the context is shorter than the tokens");
  return ids.require_below(vocabulary, "a token");
}

Expr mask_as_bias(const Expr& attention_mask) {
  attention_mask.builder().set_name("attention_mask");
  const Expr mask = attention_mask.cast(DType::kF32).unsqueeze(1).unsqueeze(1);
  return mask.apply("Equal", mask.scalar(0)).choose(mask.scalar(ops::kHidden), mask.scalar(0));
}

KeysAndValues split_keys_and_values(const Expr& keys, const Expr& values, int64_t heads) {
  return {ops::split_heads(keys, heads, "the keys"), ops::split_heads(values, heads, "the values")};
}

Expr attend_to_all(const Expr& queries, const KeysAndValues& source, double scale, Value* bias) {
  ops::Attention attention(ops::split_heads(queries, source.keys.size(1), "the queries"),
                           source.keys, source.values, static_cast<float>(scale));
  if (bias != nullptr) attention.add_bias({queries.builder(), bias}, "the mask");
  return ops::pack_heads(attention.result());
}

Expr RelativeBias::add(const Layers& layers, Builder& builder, const std::string& name,
                       int64_t heads, const Dim& length, const Dim& past, bool is_causal) const {
  std::vector<int64_t> rows;  // for each offset of a key from its query
  for (int64_t offset = -max_distance; offset <= max_distance; ++offset) {
    rows.push_back(is_causal ? bucket_of(std::max<int64_t>(-offset, 0), buckets, max_distance)
                             : bucket_of(std::abs(offset), buckets / 2, max_distance) +
                                   (offset > 0 ? buckets / 2 : 0));
  }
  const Expr ids = {builder, builder.constant(Tensor::integers({std::ssize(rows)}, rows))};
  const Expr by_offset = layers.embed(ids, name, buckets, heads).transpose({1, 0});

  const Expr queries = ops::positions(builder, length, 1) + ops::size_as_tensor(builder, past);
  const Expr offsets = ops::positions(builder, past + length) - queries;
  const auto limit = static_cast<double>(max_distance);
  const Expr near =
      offsets.apply("Max", offsets.scalar(-limit)).apply("Min", offsets.scalar(limit));
  return by_offset.gather(near + limit, 1);
}

}  // namespace linnet::models
