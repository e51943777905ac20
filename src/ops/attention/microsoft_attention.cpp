// The attention operators of com.microsoft, which ONNX Runtime's optimisers write into models.
#include <algorithm>
#include <array>

#include "ops/common/attention.h"

namespace linnet::ops {
namespace {

using Triple = std::array<Expr, 3>;  // queries, keys and values

// In this domain, 0 stands for the default.
std::optional<float> scale_of(const Attributes& attributes) {
  const float scale = attributes.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

void refuse_flag(const Attributes& attributes, std::string_view name) {
  if (attributes.integer(name, 0) != 0) {
    fail(ErrorCode::kNotImplemented, "'{}' is supported only as 0", name);
  }
}

// A list holds each item's number of keys, and may go on with each item's first key. A matrix
// [batch, keys] or [batch, queries, keys] has 0 for the keys that are padding.
void apply_padding(Attention& attention, const Expr& mask, const Attributes& attributes) {
  constexpr float kDefaultPenalty = -10000;
  const double penalty = attributes.real("mask_filter_value", kDefaultPenalty);
  mask.require_integer("the mask");
  if (mask->rank() == 2 || mask->rank() == 3) {
    const Expr visible = mask.apply("Greater", mask.scalar(0)).unsqueeze(1);
    return attention.keep_where(mask->rank() == 2 ? visible.unsqueeze(1) : visible, penalty,
                                "the mask");
  }
  if (mask->rank() != 1) {
    fail(ErrorCode::kNotImplemented, "the mask must have rank 1, 2 or 3, not {}", mask->rank());
  }
  const Dim batch = attention.score_shape()[0];
  const Dim& length = mask.size(0);
  mask.builder().require_equal((length - batch) * (length - batch * 2), 0,
                               "a list of lengths must have one or two entries for each item");
  const Dims column = {batch, 1, 1, 1};
  attention.end_keys_at(mask.slice(0, 0, batch).reshape(column), penalty);
  if (length == batch) return;
  attention.begin_keys_at(mask.pad(0, 0, batch * 2 - length).slice(0, batch, batch).reshape(column),
                          penalty);
}

// What Attention and MultiHeadAttention share. `past` keys come before the first query.
Attention masked_attention(const Triple& heads, const Expr& mask, const Expr& bias, const Dim& past,
                           const Attributes& attributes) {
  Attention attention(heads[0], heads[1], heads[2], scale_of(attributes));
  if (mask != nullptr) apply_padding(attention, mask, attributes);
  if (bias != nullptr) attention.add_bias(bias, "the attention bias");
  if (flag_attribute(attributes, "unidirectional")) {
    // A single query sees every key. ONNX Runtime has no consistent rule for several.
    const Dim queries = heads[0].size(2);
    const Dim keys = heads[1].size(2);
    heads[0].builder().require_equal(
        (queries - 1) * (keys - past - queries), 0,
        "with 'unidirectional', there must be one query, or one for each new key");
    attention.end_keys_at(keys - queries + 1);
  }
  return attention;
}

// A product each for the queries, the keys and the values, so that none is copied out of another.
Triple project(const Inputs& inputs, const Attributes& attributes) {
  const Expr input = inputs[0].require_rank(3, "input 0");
  const Expr weights =
      inputs[1].require_rank(2, "the weights").require_type(input->dtype, "the weights");
  const Expr bias = inputs.optional(2);
  if (bias != nullptr) bias.require_shape({weights.size(1)}, "the bias");
  const Dims widths = attributes.has("qkv_hidden_sizes") ? attributes.dims("qkv_hidden_sizes")
                                                         : Dims(3, floor_div(weights.size(1), 3));
  check_count(widths.size(), 3, "qkv_hidden_sizes");
  Builder& builder = input.builder();
  for (const Dim& width : widths) builder.require_at_least(width, 1, "a projection is empty");
  builder.require_equal(widths[0] + widths[1] + widths[2], weights.size(1),
                        "the weights' columns do not divide into queries, keys and values");
  const auto part = [&](const Dim& first, const Dim& width) {
    Expr result = input.apply("MatMul", weights.slice(1, first, width));
    if (bias != nullptr) result = result + bias.slice(0, first, width);
    return split_heads(result, count_attribute(attributes, "num_heads"), "a projection");
  };
  return {part(0, widths[0]), part(widths[0], widths[1]), part(widths[0] + widths[1], widths[2])};
}

Values expand_attention(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  refuse_flag(source.attributes, "do_rotary");
  refuse_flag(source.attributes, "past_present_share_buffer");
  Triple heads = project(inputs, source.attributes);
  Dim past_length = 0;
  if (const Expr past = inputs.optional(4); past != nullptr) {
    past_length = past.require_rank(5, "the past").size(3);
    builder.require_equal(past.size(0), 2, "the past must hold keys and values");
    for (const int64_t half : {0, 1}) {
      const Expr cache = past.slice(0, half, 1).reshape(sizes_between(past->shape, 1, 5));
      heads[1 + half] = after_past(cache, heads[1 + half], "the past");
    }
  }
  const Attention attention = masked_attention(heads, inputs.optional(3), inputs.optional(5),
                                               past_length, source.attributes);
  Values outputs = {pack_heads(attention.result().cast(inputs[0]->dtype))};
  if (source.wants(1)) outputs.push_back(heads[1].unsqueeze(0).concat(heads[2].unsqueeze(0), 0));
  return outputs;
}

// Part `index` of [batch, time, heads, parts, depth], as [batch, time, heads * depth].
Expr packed_part(const Expr& packed, int64_t parts, int64_t index) {
  packed.require_rank(5, "a packed input");
  packed.builder().require_equal(packed.size(3), parts,
                                 "a packed input has the wrong number of parts");
  return packed.slice(3, index, 1)
      .reshape({packed.size(0), packed.size(1), packed.size(2) * packed.size(4)});
}

Triple unpacked_inputs(const Inputs& inputs) {
  if (inputs.optional(1) == nullptr) {
    return {packed_part(inputs[0], 3, 0), packed_part(inputs[0], 3, 1),
            packed_part(inputs[0], 3, 2)};
  }
  if (inputs.optional(2) != nullptr) return {inputs[0], inputs[1], inputs[2]};
  return {inputs[0], packed_part(inputs[1], 2, 0), packed_part(inputs[1], 2, 1)};
}

// Keys and values of rank 4 are in heads already, and have had their bias.
Triple biased_heads(Triple parts, const Expr& bias, int64_t head_count) {
  parts[0].require_rank(3, "the queries");
  Dims ends = {0};
  for (const Expr& part : parts) {
    if (part->rank() != 4) part.require_rank(3, "the keys and the values");
    ends.push_back(ends.back() + part->shape.back() * (part->rank() == 4 ? head_count : 1));
  }
  if (bias != nullptr) bias.require_shape({ends.back()}, "the bias");
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i]->rank() == 4) continue;
    if (bias != nullptr) parts[i] = parts[i] + bias.slice(0, ends[i], parts[i].size(2));
    parts[i] = split_heads(parts[i], head_count, "an input");
  }
  return parts;
}

Values expand_multi_head(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  inputs.refuse(8, "past_sequence_length");
  inputs.refuse(9, "cache_indirection");
  Triple heads = biased_heads(unpacked_inputs(inputs), inputs.optional(3),
                              count_attribute(source.attributes, "num_heads"));
  const Dim new_keys = heads[1].size(2);
  heads[1] = after_past(inputs.optional(6), heads[1], "the past keys");
  heads[2] = after_past(inputs.optional(7), heads[2], "the past values");
  const Attention attention = masked_attention(heads, inputs.optional(4), inputs.optional(5),
                                               heads[1].size(2) - new_keys, source.attributes);
  const DType dtype = inputs[0]->dtype;
  Values outputs = {pack_heads(attention.result().cast(dtype)), heads[1], heads[2]};
  if (source.wants(3)) outputs.push_back(attention.biased(attention.scores()).cast(dtype));
  return outputs;
}

// GroupQueryAttention. Each item of the batch has its own number of keys, in a cache that either
// grows with each step, or has room to spare.
class GroupQuery {
 public:
  GroupQuery(Builder& builder, const SourceNode& source)
      : builder_(builder),
        inputs_(builder, source),
        attributes_(source.attributes),
        batch_(inputs_[0].require_rank(3, "the queries").size(0)),
        length_(inputs_[0].size(1)),
        total_(tensor_as_size(inputs_[6], "the total length")),
        ends_(per_item(inputs_[5], total_, "an entry of 'seqlens_k'") + 1.0),
        starts_(ends_ - new_counts()),
        positions_(starts_ + positions(builder, length_, 1)) {}

  // Of the new tokens.
  Triple heads() const {
    Triple parts = split_inputs();
    parts[0] = rotated(normalized(parts[0], 14, "q_norm_epsilon"));
    parts[1] = rotated(normalized(parts[1], 15, "k_norm_epsilon"));
    return parts;
  }

  Expr cache_with(const Expr& heads, size_t past_input) const {
    const Expr past = inputs_.optional(past_input);
    Dims shape = heads->shape;
    shape[2] = past != nullptr ? past.require_rank(4, "the cache").size(2) : Dim(0);
    const Dim capacity = builder_.symbols().max(shape[2], total_);
    const Expr old =
        past != nullptr ? past.require_shape(shape, "the cache") : heads.slice(2, 0, 0);
    return {builder_, builder_.add("AppendToCache",
                                   {old.require_type(heads->dtype, "the cache"), heads,
                                    starts_.reshape({batch_})},
                                   {{"capacity", Dims{capacity}}})};
  }

  Attention attention(const Expr& queries, const Expr& keys, const Expr& values) const {
    const bool smooth = attributes_.integer("smooth_softmax", 0) == 1;
    // Cutting off a cache's spare room copies it, which is worth while only if scores are stored.
    const bool stores_scores =
        smooth || inputs_.optional(10) != nullptr || inputs_.optional(11) != nullptr ||
        attributes_.real("softcap", 0) > 0 || attributes_.integer("qk_output", 0) != 0;
    const Dim used = stores_scores ? total_ : keys.size(2);
    Attention attention(queries, keys.slice(2, 0, used), values.slice(2, 0, used),
                        scale_of(attributes_));
    attention.set_cap(attributes_.real("softcap", 0));
    if (const Expr bias = inputs_.optional(10); bias != nullptr) {
      builder_.require_at_least(bias.require_rank(4, "the attention bias").size(3), total_,
                                "the attention bias is shorter than the keys");
      attention.add_bias(bias.slice(3, 0, total_), "the attention bias");
    }
    if (inputs_.optional(11) != nullptr) {
      attention.set_sink(inputs_[11]);
    } else if (smooth) {
      attention.set_sink(queries.scalar(0).expand({queries.size(1)}));
    }
    limit_keys(attention);
    return attention;
  }

 private:
  // As [batch, 1, 1, 1].
  Expr per_item(const Expr& counts, const Dim& end, std::string_view what) const {
    builder_.require_equal(product(counts->shape), batch_, "the lengths do not match the batch");
    return counts.require_below(end, what).reshape({batch_, 1, 1, 1});
  }

  // The other new tokens are padding.
  Expr new_counts() const {
    builder_.require_at_least(total_, length_, "the total length is less than that of the queries");
    const Expr given = inputs_.optional(16);
    if (given != nullptr) return per_item(given, length_ + 1, "an entry of 'query_seqlens'");
    return ends_.apply("Min", size_as_tensor(builder_, length_));
  }

  Triple split_inputs() const {
    const int64_t heads = count_attribute(attributes_, "num_heads");
    const int64_t key_heads = count_attribute(attributes_, "kv_num_heads");
    if (inputs_.optional(1) == nullptr) {
      const Expr all = split_heads(inputs_[0], heads + 2 * key_heads, "the packed input");
      return {all.slice(1, 0, heads), all.slice(1, heads, key_heads),
              all.slice(1, heads + key_heads, key_heads)};
    }
    const auto like_queries = [&](size_t input, std::string_view what) {
      const Expr split = split_heads(inputs_[input], key_heads, what);
      return split.require_shape({batch_, key_heads, length_, split.size(3)}, what);
    };
    return {split_heads(inputs_[0], heads, "the queries"), like_queries(1, "the keys"),
            like_queries(2, "the values")};
  }

  Expr normalized(const Expr& heads, size_t scale_input, std::string_view epsilon_name) const {
    if (inputs_.optional(scale_input) == nullptr) return heads;
    const float epsilon =
        attributes_.real(epsilon_name, attributes_.real("qk_norm_epsilon", 1e-6F));
    return heads.apply("RMSNormalization", inputs_[scale_input],
                       {{"axis", int64_t{3}}, {"epsilon", epsilon}});
  }

  // [batch, 1, time]. In a first prompt, only the first of the given positions counts.
  Expr rotary_positions() const {
    const Dims shape = {batch_, 1, length_};
    if (inputs_.optional(9) == nullptr) return positions_.reshape(shape);
    const Expr given =
        inputs_[9].require_shape({batch_, length_}, "the positions").cast(DType::kI64);
    if (inputs_.optional(16) != nullptr) return given.reshape(shape);
    builder_.require_at_least(batch_ * length_, 1, "there are no positions");
    const Expr counted = given.slice(0, 0, 1).slice(1, 0, 1) + positions(builder_, length_);
    const Expr is_first =
        size_as_tensor(builder_, total_).apply("Equal", size_as_tensor(builder_, length_));
    return is_first.choose(counted, given).reshape(shape);
  }

  Expr rotated(const Expr& heads) const {
    if (!flag_attribute(attributes_, "do_rotary")) return heads;
    const Expr cosines = inputs_[7].require_rank(2, "the cosines");
    const Expr sines = inputs_[8].require_shape(cosines->shape, "the sines");
    const Expr rows = rotary_positions().require_below(cosines.size(0), "a position");
    return rotate(heads, cosines.gather(rows), sines.gather(rows),
                  flag_attribute(attributes_, "rotary_interleaved"));
  }

  void limit_keys(Attention& attention) const {
    const int64_t window = std::min(attributes_.integer("local_window_size", -1), kMaxElements);
    if (!flag_attribute(attributes_, "causal", true)) {
      if (window != -1) fail(ErrorCode::kModel, "'local_window_size' needs 'causal'");
      return attention.end_keys_at(ends_, kHidden);
    }
    attention.end_keys_at(ends_.apply("Min", positions_ + 1.0), kHidden);
    if (window >= 0) attention.begin_keys_at(positions_ + static_cast<double>(1 - window), kHidden);
    // The mask hides these keys too, but the window lets the kernel skip them.
    if (inputs_.optional(16) == nullptr) attention.end_keys_at(total_ - length_ + 1);
  }

  Builder& builder_;
  Inputs inputs_;
  const Attributes& attributes_;
  Dim batch_;
  Dim length_;      // of the queries
  Dim total_;       // no item has more keys
  Expr ends_;       // each item's number of keys, the new ones included
  Expr starts_;     // and without them
  Expr positions_;  // of the queries: [batch, 1, time, 1]
};

Values expand_group_query(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  refuse_flag(attributes, "sliding_window_cache");
  if (attributes.text("k_quant_type", "NONE") != "NONE" ||
      attributes.text("v_quant_type", "NONE") != "NONE") {
    fail(ErrorCode::kNotImplemented, "a quantised cache is not supported");
  }
  const GroupQuery step(builder, source);
  const auto [queries, new_keys, new_values] = step.heads();
  const Expr keys = step.cache_with(new_keys, 3);
  const Expr values = step.cache_with(new_values, 4);
  const Attention attention = step.attention(queries, keys, values);
  Values outputs = {pack_heads(attention.result().cast(queries->dtype)), keys, values};
  if (!source.wants(3)) return outputs;
  const int64_t stage = attributes.integer("qk_output", 0);
  if (stage != 2)
    fail(ErrorCode::kNotImplemented, "output 3 needs 'qk_output' to be 2, not {}", stage);
  const Expr scores = attention.biased(attention.capped(attention.scores()));
  outputs.push_back(attention.weights(scores).cast(queries->dtype));
  return outputs;
}

}  // namespace

void define_microsoft_attention(OpSet& ops) {
  ops.add({
      .name = "com.microsoft.Attention",
      .inputs = {2, 7},
      .outputs = {1, 2},
      .attributes = {{"do_rotary"},
                     {"mask_filter_value"},
                     {"num_heads"},
                     {"past_present_share_buffer"},
                     {"qkv_hidden_sizes"},
                     {"rotary_embedding_dim"},
                     {"scale"},
                     {"unidirectional"}},
      .profile = attention_profile("Projects its input to queries, keys and values, and attends."),
      .expand = expand_attention,
  });
  ops.add({
      .name = "com.microsoft.MultiHeadAttention",
      .inputs = {1, 10},
      .outputs = {1, 4},
      .attributes = {{"mask_filter_value"}, {"num_heads"}, {"scale"}, {"unidirectional"}},
      .profile = attention_profile("Adds biases to queries, keys and values, and attends."),
      .expand = expand_multi_head,
  });
  ops.add({
      .name = "com.microsoft.GroupQueryAttention",
      .inputs = {1, 17},
      .outputs = {1, 4},
      .attributes = {{"causal"},
                     {"do_rotary"},
                     {"k_norm_epsilon"},
                     {"k_quant_type"},
                     {"kv_cache_bit_width"},
                     {"kv_num_heads"},
                     {"local_window_size"},
                     {"num_heads"},
                     {"q_norm_epsilon"},
                     {"qk_norm_epsilon"},
                     {"qk_output"},
                     {"rotary_interleaved"},
                     {"scale"},
                     {"sliding_window_cache"},
                     {"smooth_softmax"},
                     {"softcap"},
                     {"v_quant_type"}},
      .profile = attention_profile("Attends to a cache in which each item has its own length."),
      .expand = expand_group_query,
  });
}

}  // namespace linnet::ops
