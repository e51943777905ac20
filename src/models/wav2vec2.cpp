// wav2vec 2.0: strided convolutions over a waveform, a transformer, and a letter for each frame.
#include <cmath>

#include "models/architecture.h"

namespace linnet::models {
namespace {

constexpr float kFeatureEpsilon = 1e-5F;

Expr swap_channels(const Expr& x) { return x.transpose({0, 2, 1}); }

struct Wav2Vec2 {
  std::vector<int64_t> strides;
  bool normalizes_each_frame = false;  // in every convolution, and not each channel in the first
  bool normalizes_first = false;       // before each sublayer, and not after it
  int64_t width = 0;
  int64_t layer_count = 0;
  int64_t heads = 0;
  int64_t inner_width = 0;
  int64_t vocabulary = 0;
  float epsilon = 1e-5F;
  Activation feature_activation = Activation::kGelu;
  Activation activation = Activation::kGelu;

  Expr extract(const Layers& layers, const Expr& samples) const {
    Expr x = samples.unsqueeze(1);
    for (size_t index = 0; index < strides.size(); ++index) {
      const std::string name = fmt::format("feature_extractor.conv_layers.{}.", index);
      x = layers.convolution(x, name + "conv", {.stride = strides[index], .is_padded = false});
      if (normalizes_each_frame) {
        x = swap_channels(
            layers.layer_norm(swap_channels(x), name + "layer_norm", kFeatureEpsilon));
      } else if (index == 0) {
        const int64_t channels = x.size(1).constant().value();
        x = ops::add_from_source(x.builder(), "InstanceNormalization",
                                 {x, layers.vector(name + "layer_norm.weight", channels),
                                  layers.vector(name + "layer_norm.bias", channels)},
                                 {{"epsilon", kFeatureEpsilon}});
      }
      x = activate(x, feature_activation);
    }
    layers.require_no_more("feature_extractor.conv_layers", std::ssize(strides));
    const Expr frames =
        layers.layer_norm(swap_channels(x), "feature_projection.layer_norm", epsilon);
    return layers.linear(frames, "feature_projection.projection", width, true);
  }

  // A wide convolution, whose weights are stored as a direction and a length for each tap.
  Expr positions_of(const Layers& layers, const Expr& x) const {
    const std::string name = "encoder.pos_conv_embed.conv.";
    const bool has_old_names = layers.has(name + "weight_v");
    const std::string direction =
        name + (has_old_names ? "weight_v" : "parametrizations.weight.original1");
    const std::string length =
        name + (has_old_names ? "weight_g" : "parametrizations.weight.original0");
    x.builder().set_name("encoder.pos_conv_embed");
    const Shape shape = layers.shape_of(direction, 3);
    const int64_t taps = shape[2];
    const Expr raw = layers.floats(direction, shape);
    const Expr norms = raw.reduce("ReduceSumSquare", 0).reduce("ReduceSum", 1).apply("Sqrt");
    const Expr weights = raw * (layers.floats(length, {1, 1, taps}) / norms);
    const Expr sums = ops::add_from_source(
        x.builder(), "Conv", {swap_channels(x), weights, layers.vector(name + "bias", width)},
        {{"pads", Dims{taps / 2, (taps - 1) / 2}},
         {"group", std::max<int64_t>(width / shape[1], 1)}});
    return swap_channels(activate(sums, feature_activation));
  }

  Expr attend(const Layers& layers, const Expr& x, const std::string& name) const {
    const auto dense = [&](const Expr& input, const char* part) {
      return layers.linear(input, name + "attention." + part, width, true);
    };
    const Expr queries = dense(x, "q_proj");
    const Expr keys = dense(x, "k_proj");
    return dense(attend_to_all(queries, split_keys_and_values(keys, dense(x, "v_proj"), heads),
                               1 / std::sqrt(width / heads)),
                 "out_proj");
  }

  Expr feed_forward(const Layers& layers, const Expr& x, const std::string& name) const {
    const Expr inner =
        layers.linear(x, name + "feed_forward.intermediate_dense", inner_width, true);
    return layers.linear(activate(inner, activation), name + "feed_forward.output_dense", width,
                         true);
  }

  Outputs add_outputs(const Layers& layers, const Expr& samples) const {
    const auto norm = [&](const Expr& x, const std::string& name) {
      return layers.layer_norm(x, name, epsilon);
    };
    Expr x = extract(layers, samples);
    x = x + positions_of(layers, x);
    if (!normalizes_first) x = norm(x, "encoder.layer_norm");
    for (int64_t index = 0; index < layer_count; ++index) {
      const std::string name = fmt::format("encoder.layers.{}.", index);
      if (normalizes_first) {
        x = x + attend(layers, norm(x, name + "layer_norm"), name);
        x = x + feed_forward(layers, norm(x, name + "final_layer_norm"), name);
      } else {
        x = norm(x + attend(layers, x, name), name + "layer_norm");
        x = norm(x + feed_forward(layers, x, name), name + "final_layer_norm");
      }
    }
    layers.require_no_more("encoder.layers", layer_count);
    if (normalizes_first) x = norm(x, "encoder.layer_norm");
    return {{"logits", layers.linear(x, "lm_head", vocabulary, true)}};
  }
};

}  // namespace

NetworkArchitecture read_wav2vec2(const JsonField& config) {
  require_head(config, "ForCTC");
  if (flag(config["add_adapter"], false)) config["add_adapter"].reject("false");
  if (config["adapter_attn_dim"].present()) config["adapter_attn_dim"].reject("null");
  Wav2Vec2 model;
  for (const JsonField& stride : config["conv_stride"].elements()) {
    model.strides.push_back(stride.integer(1, 1024));
  }
  if (model.strides.empty()) model.strides = {5, 2, 2, 2, 2, 2, 2};
  if (const JsonField kind = config["feat_extract_norm"]; kind.present()) {
    model.normalizes_each_frame = kind.text() == "layer";
    if (!model.normalizes_each_frame && kind.text() != "group") kind.reject("group or layer");
  }
  model.normalizes_first = flag(config["do_stable_layer_norm"], false);
  model.width = config["hidden_size"].integer(1, kMaxSize);
  model.layer_count = config["num_hidden_layers"].integer(1, kMaxLayers);
  model.heads = read_heads(config["num_attention_heads"], model.width);
  model.inner_width = config["intermediate_size"].integer(1, kMaxSize);
  model.vocabulary = config["vocab_size"].integer(1, kMaxSize);
  model.epsilon = static_cast<float>(config["layer_norm_eps"].number(0, 1, 1e-5));
  model.feature_activation = read_activation(config["feat_extract_activation"], Activation::kGelu);
  model.activation = read_activation(config["hidden_act"], Activation::kGelu);
  return {"input_values", "[batch, samples]", "wav2vec2.",
          std::bind_front(&Wav2Vec2::add_outputs, model)};
}

}  // namespace linnet::models
