#pragma once

#include <functional>

#include "base/json_field.h"
#include "models/decoder.h"

namespace linnet::models {

// What a config describes.
struct Architecture {
  DecoderSizes sizes;
  std::string prefix;  // of the tensors' names, which a file may leave out
  std::function<Expr(const Layers&, Decoder&)> add_logits;
};

// Each reads all that it needs of the config, and throws at what it cannot honour.
Architecture read_gpt2(const JsonField& config);
Architecture read_gpt_neo(const JsonField& config);
Architecture read_llama(const JsonField& config);  // Mistral, Qwen2 and Qwen3 too

inline constexpr int64_t kMaxLayers = 1024;
inline constexpr int64_t kMaxSize = int64_t{1} << 24;

inline bool flag(const JsonField& field, bool fallback) {
  return field.present() ? field.boolean() : fallback;
}

}  // namespace linnet::models
