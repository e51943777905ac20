// Llama and its relatives: RMSNorm, rotary positions, grouped heads and a gated feed-forward layer.
#include <algorithm>
#include <cmath>

#include "models/architecture.h"
#include "models/rotary.h"

namespace linnet::models {
namespace {

struct Llama {
  DecoderSizes sizes;
  int64_t inner_width = 0;
  float epsilon = 0;
  Activation activation = Activation::kSilu;
  RotarySettings rotary;
  std::vector<std::optional<int64_t>> windows;  // of each layer
  bool has_input_bias = false;
  bool has_output_bias = false;
  bool has_inner_bias = false;
  bool normalizes_heads = false;
  bool is_tied = false;

  Expr operator()(const Layers& layers, Decoder& decoder) const {
    decoder.set_rotary(rotary);
    const std::string table = layers.token_table("embed_tokens", is_tied);
    Expr x = layers.embed(decoder.ids(), table, sizes.vocabulary, sizes.width);
    for (int64_t index = 0; index < sizes.layers; ++index) {
      const std::string name = fmt::format("layers.{}.", index);
      const Expr input = layers.rms_norm(x, name + "input_layernorm", epsilon);
      x = x + attend(layers, decoder, input, name + "self_attn.", windows[index]);
      if (index + 1 == sizes.layers) x = decoder.wanted(x);
      x = x + feed_forward(layers, layers.rms_norm(x, name + "post_attention_layernorm", epsilon),
                           name + "mlp.");
    }
    layers.require_no_more("layers", sizes.layers);
    return layers.logits(layers.rms_norm(x, "norm", epsilon), sizes.vocabulary, table, is_tied);
  }

  Expr attend(const Layers& layers, Decoder& decoder, const Expr& x, const std::string& name,
              std::optional<int64_t> window) const {
    const double scale = 1 / std::sqrt(sizes.head_depth);
    const int64_t key_width = sizes.key_heads * sizes.head_depth;
    const Expr joined = layers.joined_linear(x,
                                             {{name + "q_proj", sizes.heads * sizes.head_depth},
                                              {name + "k_proj", key_width},
                                              {name + "v_proj", key_width}},
                                             has_input_bias);
    const auto output = [&](const Expr& mixed) {
      return layers.linear(mixed, name + "o_proj", sizes.width, has_output_bias);
    };
    if (!normalizes_heads) return output(decoder.attend_joined(joined, scale, window));

    const Expr heads = decoder.heads_of(joined);
    const Expr queries = layers.rms_norm(heads.slice(2, 0, sizes.heads), name + "q_norm", epsilon);
    const Expr keys =
        layers.rms_norm(heads.slice(2, sizes.heads, sizes.key_heads), name + "k_norm", epsilon);
    const Expr values = heads.slice(2, sizes.heads + sizes.key_heads, sizes.key_heads);
    return output(decoder.attend(queries, keys, values, scale, window));
  }

  Expr feed_forward(const Layers& layers, const Expr& x, const std::string& name) const {
    const Expr gate =
        activate(layers.linear(x, name + "gate_proj", inner_width, has_inner_bias), activation);
    const Expr inner = gate * layers.linear(x, name + "up_proj", inner_width, has_inner_bias);
    return layers.linear(inner, name + "down_proj", sizes.width, has_inner_bias);
  }
};

std::vector<std::optional<int64_t>> read_windows(const JsonField& config, const std::string& type,
                                                 int64_t layers) {
  std::vector<std::optional<int64_t>> windows(layers);
  const bool slides =
      type == "mistral" || (type != "llama" && flag(config["use_sliding_window"], false));
  // A window that is null is none, and one that is left out is the default.
  const bool is_null = !config["sliding_window"].present() &&
                       std::ranges::count(config.keys(), "sliding_window") > 0;
  if (!slides || is_null) return windows;
  const int64_t window = config["sliding_window"].integer(1, INT32_MAX, 4096);

  const std::vector<JsonField> kinds = config["layer_types"].elements();
  if (!kinds.empty() && kinds.size() != windows.size())
    config["layer_types"].reject("a list with an entry for each layer");
  const int64_t first =
      type == "mistral" ? 0 : config["max_window_layers"].integer(0, kMaxSize, 28);
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (kinds.empty() ? layer >= first : kinds[layer].text() == "sliding_attention")
      windows[layer] = window;
  }
  return windows;
}

}  // namespace

Architecture read_llama(const JsonField& config) {
  const std::string type = config["model_type"].text();
  Llama model;
  DecoderSizes& sizes = model.sizes;
  sizes.layers = config["num_hidden_layers"].integer(1, kMaxLayers);
  sizes.width = config["hidden_size"].integer(1, kMaxSize);
  sizes.heads = config["num_attention_heads"].integer(1, sizes.width);
  sizes.key_heads = config["num_key_value_heads"].integer(1, sizes.heads, sizes.heads);
  sizes.head_depth =
      config["head_dim"].integer(1, 1 << 16, type == "qwen3" ? 128 : sizes.width / sizes.heads);
  sizes.vocabulary = config["vocab_size"].integer(1, kMaxSize);
  const int64_t usual_context = type == "llama" ? 2048 : type == "mistral" ? 131072 : 32768;
  model.rotary =
      RotarySettings::read(config, sizes.head_depth,
                           config["max_position_embeddings"].integer(1, kMaxSize, usual_context));
  sizes.context = model.rotary.context;

  model.inner_width = config["intermediate_size"].integer(1, kMaxSize);
  model.epsilon = static_cast<float>(config["rms_norm_eps"].number(0, 1, 1e-6));
  model.activation = read_activation(config["hidden_act"], Activation::kSilu);
  model.windows = read_windows(config, type, sizes.layers);
  model.has_output_bias =
      (type == "llama" || type == "qwen3") && flag(config["attention_bias"], false);
  model.has_input_bias = model.has_output_bias || type == "qwen2";
  model.has_inner_bias = type == "llama" && flag(config["mlp_bias"], false);
  model.normalizes_heads = type == "qwen3";
  model.is_tied = flag(config["tie_word_embeddings"], false);
  return {sizes, "model.", model};
}

}  // namespace linnet::models
