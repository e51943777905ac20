// What encoders share, with each other and with the decoders that attend to them.
#pragma once

#include <vector>

#include "models/layers.h"

namespace linnet::models {

struct EncoderInputs {
  Expr source;  // token ids [batch, length], or a spectrogram [batch, bands, frames]
  Expr mask;    // added to the scores, [batch, 1, 1, length]; null if there is no padding
  Expr types;   // of the tokens; null if all are 0
};

// The ids, which each run checks against these limits.
Expr checked_tokens(const Expr& ids, int64_t vocabulary, int64_t context);

// From `attention_mask` to what EncoderInputs has.
Expr mask_as_bias(const Expr& attention_mask);

// Each [batch, heads, length, depth].
struct KeysAndValues {
  Expr keys;
  Expr values;
};

// From two of [batch, length, heads * depth].
KeysAndValues split_keys_and_values(const Expr& keys, const Expr& values, int64_t heads);

// Every query sees every key. Queries and the result are [batch, length, heads * depth]. The bias
// may be null.
Expr attend_to_all(const Expr& queries, const KeysAndValues& source, double scale,
                   Value* bias = nullptr);

// What a decoder's cross-attention reads.
struct Memory {
  std::vector<KeysAndValues> layers;
  Value* mask = nullptr;
};

// T5's bias for the scores: a learned number for each head and each bucket of distances.
struct RelativeBias {
  int64_t buckets = 32;
  int64_t max_distance = 128;  // the buckets widen up to this

  // [heads, length, past + length], from the table `name`. The queries follow `past` positions. A
  // causal table spends no buckets on later keys.
  Expr add(const Layers& layers, Builder& builder, const std::string& name, int64_t heads,
           const Dim& length, const Dim& past, bool is_causal) const;
};

}  // namespace linnet::models
