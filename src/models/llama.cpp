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
    const Rotary angles(rotary, decoder.positions());
    const std::string table = layers.token_table("embed_tokens", is_tied);
    Expr x = layers.embed(decoder.ids(), table, sizes.vocabulary, sizes.width);
    for (int64_t index = 0; index < sizes.layers; ++index) {
      const std::string name = fmt::format("layers.{}.", index);
      const Expr input = layers.rms_norm(x, name + "input_layernorm", epsilon);
      x = x + attend(layers, decoder, angles, input, name + "self_attn.", windows[index]);
      if (index + 1 == sizes.layers) x = decoder.wanted(x);
      x = x + feed_forward(layers, layers.rms_norm(x, name + "post_attention_layernorm", epsilon),
                           name + "mlp.");
    }
    layers.require_no_more("layers", sizes.layers);
    return layers.logits(layers.rms_norm(x, "norm", epsilon), sizes.vocabulary, table, is_tied);
  }

  Expr attend(const Layers& layers, Decoder& decoder, const Rotary& angles, const Expr& x,
              const std::string& name, std::optional<int64_t> window) const {
    const auto project = [&](const char* part, int64_t heads) {
      return decoder.heads_of(
          layers.linear(x, name + part + "_proj", heads * sizes.head_depth, has_input_bias));
    };
    const auto turned = [&](const char* part, int64_t count) {
      const Expr heads = project(part, count);
      return angles.turn(normalizes_heads ? layers.rms_norm(heads, name + part + "_norm", epsilon)
                                          : heads);
    };
    const Expr queries = turned("q", sizes.heads);
    const Expr keys = turned("k", sizes.key_heads);
    const Expr values = project("v", sizes.key_heads);
    const Expr mixed =
        decoder.attend(queries, keys, values, 1 / std::sqrt(sizes.head_depth), window);
    return layers.linear(mixed, name + "o_proj", sizes.width, has_output_bias);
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
