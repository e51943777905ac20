// T5 and its later forms: RMSNorm, no biases, and positions only as a bias on the scores.
#include <cmath>

#include "base/json.h"
#include "models/architecture.h"

namespace linnet::models {
namespace {

// T5 itself has no limit. The bias takes memory in the square of this.
constexpr int64_t kContext = 4096;

struct T5 {
  DecoderSizes sizes;
  int64_t encoder_layers = 0;
  int64_t inner_width = 0;
  float epsilon = 0;
  RelativeBias relative;
  Activation activation = Activation::kRelu;
  bool is_gated = false;
  bool is_tied = true;
  bool scales_output = true;

  Expr add_states(const Layers& layers, const EncoderInputs& inputs) const {
    const Expr ids = checked_tokens(inputs.source, sizes.vocabulary, kContext);
    Expr x = layers.embed(ids, table(layers, "encoder"), sizes.vocabulary, sizes.width);
    const Expr bias = ops::plus_optional(relative.add(layers, x.builder(), bias_table("encoder"),
                                                      sizes.heads, ids.size(1), 0, false),
                                         inputs.mask);
    for (int64_t index = 0; index < encoder_layers; ++index) {
      const std::string name = fmt::format("encoder.block.{}.layer.", index);
      const std::string attention = name + "0.SelfAttention.";
      const Expr input = layers.rms_norm(x, name + "0.layer_norm", epsilon);
      x = x + attend(layers, input, attention, keys_and_values(layers, input, attention), bias);
      x = x + feed_forward(layers, x, name + "1.");
    }
    layers.require_no_more("encoder.block", encoder_layers);
    return layers.rms_norm(x, "encoder.final_layer_norm", epsilon);
  }

  Memory add_memory(const Layers& layers, const Expr& states) const {
    Memory memory;
    for (int64_t index = 0; index < sizes.layers; ++index) {
      memory.layers.push_back(keys_and_values(
          layers, states, fmt::format("decoder.block.{}.layer.1.EncDecAttention.", index)));
    }
    return memory;
  }

  Expr add_logits(const Layers& layers, Decoder& decoder, const Memory& memory) const {
    const std::string tokens = table(layers, "decoder");
    Expr x = layers.embed(decoder.ids(), tokens, sizes.vocabulary, sizes.width);
    decoder.set_bias(relative.add(layers, x.builder(), bias_table("decoder"), sizes.heads,
                                  x.size(1), decoder.past(), true));
    for (int64_t index = 0; index < sizes.layers; ++index) {
      const std::string name = fmt::format("decoder.block.{}.layer.", index);
      x = x + attend_to_past(layers, decoder, layers.rms_norm(x, name + "0.layer_norm", epsilon),
                             name + "0.SelfAttention.");
      if (index + 1 == sizes.layers) x = decoder.wanted(x);
      x = x + attend(layers, layers.rms_norm(x, name + "1.layer_norm", epsilon),
                     name + "1.EncDecAttention.", memory.layers[index], memory.mask);
      x = x + feed_forward(layers, x, name + "2.");
    }
    layers.require_no_more("decoder.block", sizes.layers);
    x = layers.rms_norm(x, "decoder.final_layer_norm", epsilon);
    if (scales_output) x = x * (1 / std::sqrt(sizes.width));
    return layers.logits(x, sizes.vocabulary, tokens, is_tied);
  }

  // A file may hold the shared table under any of its names.
  std::string table(const Layers& layers, const std::string& stack) const {
    for (const std::string& name : std::vector<std::string>{
             "shared", stack + ".embed_tokens", "encoder.embed_tokens", "decoder.embed_tokens"}) {
      if (layers.has(name + ".weight")) return name;
    }
    return layers.token_table("shared", is_tied);
  }

  static std::string bias_table(const std::string& stack) {
    return stack + ".block.0.layer.0.SelfAttention.relative_attention_bias";
  }

  Expr project(const Layers& layers, const Expr& x, const std::string& name) const {
    return layers.linear(x, name, sizes.heads * sizes.head_depth, false);
  }

  KeysAndValues keys_and_values(const Layers& layers, const Expr& x,
                                const std::string& name) const {
    const Expr keys = project(layers, x, name + "k");
    return split_keys_and_values(keys, project(layers, x, name + "v"), sizes.heads);
  }

  Expr attend(const Layers& layers, const Expr& x, const std::string& name,
              const KeysAndValues& source, Value* bias) const {
    const Expr mixed = attend_to_all(project(layers, x, name + "q"), source, 1, bias);
    return layers.linear(mixed, name + "o", sizes.width, false);
  }

  Expr attend_to_past(const Layers& layers, Decoder& decoder, const Expr& x,
                      const std::string& name) const {
    const Expr queries = decoder.heads_of(project(layers, x, name + "q"));
    const Expr keys = decoder.heads_of(project(layers, x, name + "k"));
    const Expr values = decoder.heads_of(project(layers, x, name + "v"));
    return layers.linear(decoder.attend(queries, keys, values, 1), name + "o", sizes.width, false);
  }

  Expr feed_forward(const Layers& layers, const Expr& x, const std::string& name) const {
    const Expr input = layers.rms_norm(x, name + "layer_norm", epsilon);
    const std::string dense = name + "DenseReluDense.";
    Expr inner = activate(
        layers.linear(input, dense + (is_gated ? "wi_0" : "wi"), inner_width, false), activation);
    if (is_gated) inner = inner * layers.linear(input, dense + "wi_1", inner_width, false);
    return layers.linear(inner, dense + "wo", sizes.width, false);
  }
};

// It is "relu", "gated-gelu" and so on, where that one means the approximate GELU.
void read_feed_forward(const JsonField& config, T5& model) {
  const JsonField field = config["feed_forward_proj"];
  std::string kind = field.present() ? field.text() : "relu";
  if (kind == "gated-gelu") kind = "gated-gelu_new";
  model.is_gated = flag(config["is_gated_act"], kind.starts_with("gated-"));
  const JsonField name = JsonField::parse(Json(kind.substr(kind.find('-') + 1)).text());
  model.activation = read_activation(
      config["dense_act_fn"].present() ? config["dense_act_fn"] : name.called("feed_forward_proj"),
      Activation::kRelu);
}

}  // namespace

EncoderDecoderArchitecture read_t5(const JsonField& config) {
  T5 model;
  DecoderSizes& sizes = model.sizes;
  model.encoder_layers = config["num_layers"].integer(1, kMaxLayers);
  sizes.layers = config["num_decoder_layers"].integer(1, kMaxLayers, model.encoder_layers);
  sizes.width = config["d_model"].integer(1, kMaxSize);
  sizes.key_heads = sizes.heads = config["num_heads"].integer(1, 1 << 12);
  sizes.head_depth = config["d_kv"].integer(1, 1 << 12, 64);
  sizes.vocabulary = config["vocab_size"].integer(1, kMaxSize);
  sizes.context = kContext;
  model.inner_width = config["d_ff"].integer(1, kMaxSize);
  model.epsilon = static_cast<float>(config["layer_norm_epsilon"].number(0, 1, 1e-6));
  RelativeBias& relative = model.relative;
  relative.buckets = config["relative_attention_num_buckets"].integer(4, 128, 32);
  relative.max_distance =
      config["relative_attention_max_distance"].integer(relative.buckets / 2 + 1, 1 << 16, 128);
  read_feed_forward(config, model);
  model.is_tied = flag(config["tie_word_embeddings"], true);
  model.scales_output = flag(config["scale_decoder_outputs"], model.is_tied);
  return {{.sizes = {sizes.width, kContext}, .add_states = std::bind_front(&T5::add_states, model)},
          sizes,
          std::bind_front(&T5::add_memory, model),
          std::bind_front(&T5::add_logits, model)};
}

}  // namespace linnet::models
