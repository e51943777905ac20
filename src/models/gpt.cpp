// GPT-2 and GPT-Neo: LayerNorm, learned positions and a plain feed-forward layer.
#include <cmath>

#include "models/architecture.h"

namespace linnet::models {
namespace {

struct Gpt {
  DecoderSizes sizes;
  int64_t inner_width = 0;
  float epsilon = 0;
  Activation activation = Activation::kTanhGelu;
  bool is_tied = true;
  bool is_neo = false;
  std::vector<double> scales;                   // of each layer's scores, in GPT-2
  std::vector<std::optional<int64_t>> windows;  // of each layer, in GPT-Neo

  Expr operator()(const Layers& layers, Decoder& decoder) const {
    const std::string table = layers.token_table("wte", is_tied);
    Expr x = layers.embed(decoder.ids(), table, sizes.vocabulary, sizes.width);
    x = x + layers.embed(decoder.positions(), "wpe", sizes.context, sizes.width);
    for (int64_t index = 0; index < sizes.layers; ++index) {
      const std::string name = fmt::format("h.{}.", index);
      const Expr input = layers.layer_norm(x, name + "ln_1", epsilon);
      x = x + (is_neo
                   ? attend_as_neo(layers, decoder, input, name + "attn.attention.", windows[index])
                   : attend(layers, decoder, input, name + "attn.", scales[index]));
      if (index + 1 == sizes.layers) x = decoder.wanted(x);
      const Expr inner = dense(layers, layers.layer_norm(x, name + "ln_2", epsilon),
                               name + "mlp.c_fc", inner_width);
      x = x + dense(layers, activate(inner, activation), name + "mlp.c_proj", sizes.width);
    }
    layers.require_no_more("h", sizes.layers);
    return layers.logits(layers.layer_norm(x, "ln_f", epsilon), sizes.vocabulary, table, is_tied);
  }

  Expr dense(const Layers& layers, const Expr& x, const std::string& name, int64_t columns) const {
    return is_neo ? layers.linear(x, name, columns, true)
                  : layers.depth_first_linear(x, name, columns);
  }

  Expr attend(const Layers& layers, Decoder& decoder, const Expr& x, const std::string& name,
              double scale) const {
    const Expr joined = dense(layers, x, name + "c_attn", 3 * sizes.width);
    return dense(layers, decoder.attend_joined(joined, scale), name + "c_proj", sizes.width);
  }

  Expr attend_as_neo(const Layers& layers, Decoder& decoder, const Expr& x, const std::string& name,
                     std::optional<int64_t> window) const {
    const int64_t width = sizes.width;
    const Expr joined = layers.joined_linear(
        x, {{name + "q_proj", width}, {name + "k_proj", width}, {name + "v_proj", width}}, false);
    return dense(layers, decoder.attend_joined(joined, 1, window), name + "out_proj", width);
  }
};

// The two configs have different names for these.
struct SizeNames {
  const char* layers;
  const char* width;
  const char* heads;
  const char* context;
  const char* inner_width;
};

Gpt read_common(const JsonField& config, const SizeNames& names) {
  Gpt model;
  DecoderSizes& sizes = model.sizes;
  sizes.layers = config[names.layers].integer(1, kMaxLayers);
  sizes.width = config[names.width].integer(1, kMaxSize);
  sizes.key_heads = sizes.heads = config[names.heads].integer(1, sizes.width);
  if (sizes.width % sizes.heads != 0) config[names.heads].reject("a divisor of the width");
  sizes.head_depth = sizes.width / sizes.heads;
  sizes.vocabulary = config["vocab_size"].integer(1, kMaxSize);
  sizes.context = config[names.context].integer(1, kMaxSize);
  model.inner_width = config[names.inner_width].integer(1, kMaxSize, 4 * sizes.width);
  model.epsilon = static_cast<float>(config["layer_norm_epsilon"].number(0, 1, 1e-5));
  model.activation = read_activation(config["activation_function"], Activation::kTanhGelu);
  model.is_tied = flag(config["tie_word_embeddings"], true);
  return model;
}

// attention_types says [["global", "local"], 6] for twelve layers that take turns.
std::vector<JsonField> read_layer_kinds(const JsonField& config) {
  if (!config["attention_types"].present()) return config["attention_layers"].elements();
  std::vector<JsonField> kinds;
  for (const JsonField& run : config["attention_types"].elements()) {
    const std::vector<JsonField> parts = run.elements();
    if (parts.size() != 2) run.reject("a list of kinds and a count");
    const std::vector<JsonField> pattern = parts[0].elements();
    for (int64_t left = parts[1].integer(0, kMaxLayers);
         left > 0 && std::ssize(kinds) <= kMaxLayers; --left) {
      kinds.insert(kinds.end(), pattern.begin(), pattern.end());
    }
  }
  return kinds;
}

}  // namespace

Architecture read_gpt2(const JsonField& config) {
  Gpt model = read_common(config, {"n_layer", "n_embd", "n_head", "n_positions", "n_inner"});
  const double scale =
      flag(config["scale_attn_weights"], true) ? 1 / std::sqrt(model.sizes.head_depth) : 1;
  const bool fades = flag(config["scale_attn_by_inverse_layer_idx"], false);
  for (int layer = 1; layer <= model.sizes.layers; ++layer)
    model.scales.push_back(fades ? scale / layer : scale);
  return {model.sizes, "transformer.", model};
}

Architecture read_gpt_neo(const JsonField& config) {
  Gpt model = read_common(config, {"num_layers", "hidden_size", "num_heads",
                                   "max_position_embeddings", "intermediate_size"});
  model.is_neo = true;
  const int64_t window = config["window_size"].integer(1, kMaxSize, 256);
  for (const JsonField& kind : read_layer_kinds(config)) {
    if (kind.text() != "global" && kind.text() != "local") kind.reject("global or local");
    model.windows.push_back(kind.text() == "local" ? std::optional(window) : std::nullopt);
  }
  if (std::ssize(model.windows) != model.sizes.layers)
    config["attention_types"].reject("a kind for each layer");
  return {model.sizes, "transformer.", model};
}

}  // namespace linnet::models
