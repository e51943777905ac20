#pragma once

#include <functional>

#include "base/json_field.h"
#include "models/decoder.h"
#include "models/encoder.h"

namespace linnet::models {

// What the config of a causal model describes.
struct Architecture {
  DecoderSizes sizes;
  std::string prefix;  // of the tensors' names, which a file may leave out
  std::function<Expr(const Layers&, Decoder&)> add_logits;
};

struct Output {
  std::string name;
  Value* value = nullptr;
};
using Outputs = std::vector<Output>;

struct EncoderArchitecture {
  EncoderSizes sizes;
  std::string prefix;
  bool has_token_types = false;
  std::function<Expr(const Layers&, const EncoderInputs&)> add_states;  // [batch, length, width]
  std::function<Outputs(const Layers&, const Expr& states)> add_head;   // unless a decoder follows
};

struct EncoderDecoderArchitecture {
  EncoderArchitecture encoder;
  DecoderSizes sizes;
  std::function<Memory(const Layers&, const Expr& states)> add_memory;
  std::function<Expr(const Layers&, Decoder&, const Memory&)> add_logits;
};

// A network from one tensor of floats to its answers.
struct NetworkArchitecture {
  std::string input;
  std::string shape;  // as DeclaredShape writes it
  std::string prefix;
  std::function<Outputs(const Layers&, const Expr& input)> add_outputs;
};

// Each reads all that it needs of the config, and throws at what it cannot honour.
Architecture read_gpt2(const JsonField& config);
Architecture read_gpt_neo(const JsonField& config);
Architecture read_llama(const JsonField& config);        // Mistral, Qwen2 and Qwen3 too
EncoderArchitecture read_bert(const JsonField& config);  // DistilBERT, RoBERTa and MPNet too
EncoderDecoderArchitecture read_t5(const JsonField& config);
EncoderDecoderArchitecture read_whisper(const JsonField& config);
NetworkArchitecture read_resnet(const JsonField& config);
NetworkArchitecture read_timm_resnet(const JsonField& config);
NetworkArchitecture read_vit(const JsonField& config);
NetworkArchitecture read_timm_vit(const JsonField& config);
NetworkArchitecture read_detr(const JsonField& config);
NetworkArchitecture read_wav2vec2(const JsonField& config);

inline constexpr int64_t kMaxLayers = 1024;
inline constexpr int64_t kMaxSize = int64_t{1} << 24;

inline bool flag(const JsonField& field, bool fallback) {
  return field.present() ? field.boolean() : fallback;
}

inline int64_t read_label_count(const JsonField& config) {
  return config["id2label"].present() ? std::ssize(config["id2label"].keys())
                                      : config["num_labels"].integer(1, kMaxSize, 2);
}

// Throws unless the config names no class of transformers, or one for this task.
inline void require_head(const JsonField& config, std::string_view task) {
  const std::vector<JsonField> classes = config["architectures"].elements();
  if (!classes.empty() && !classes[0].text().ends_with(task)) {
    classes[0].reject(fmt::format("a class whose name ends in {}", task));
  }
}

inline int64_t read_heads(const JsonField& field, int64_t width) {
  const int64_t heads = field.integer(1, width);
  if (width % heads != 0) field.reject("a divisor of the width");
  return heads;
}

}  // namespace linnet::models
