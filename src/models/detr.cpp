// DETR: a ResNet, a transformer over its features, and learned queries that each find one object.
#include <cmath>
#include <numbers>

#include "models/architecture.h"
#include "models/resnet.h"
#include "models/timm.h"

namespace linnet::models {
namespace {

constexpr float kEpsilon = 1e-5F;

// [count, depth]: sines and cosines in turn, of a position that goes once round in the picture.
Expr waves(Builder& builder, const Dim& count, int64_t depth) {
  std::vector<float> rates;
  std::vector<float> phases;
  for (int64_t index = 0; index < depth; ++index) {
    const double exponent = static_cast<double>(index - index % 2) / static_cast<double>(depth);
    rates.push_back(static_cast<float>(2 * std::numbers::pi / std::pow(10000, exponent)));
    phases.push_back(index % 2 == 0 ? 0 : std::numbers::pi_v<float> / 2);
  }
  const auto row = [&](const std::vector<float>& values) {
    return Expr(builder, builder.constant(Tensor::floats({depth}, values)));
  };
  const Expr share = (ops::positions(builder, count, 1).cast(DType::kF32) + 1.0) /
                     (ops::size_as_tensor(builder, count).cast(DType::kF32) + 1e-6);
  return (share * row(rates) + row(phases)).apply("Sin");
}

// Tokens as they are, and with their places added, as queries and keys take them.
struct Placed {
  Expr values;
  Expr keys;
};

struct Detr {
  std::function<Expr(const Layers&, const Expr&, const std::string& prefix)> add_backbone;
  int64_t width = 0;
  int64_t queries = 0;
  int64_t labels = 0;
  struct Stack {
    int64_t layers = 0;
    int64_t heads = 0;
    int64_t inner_width = 0;
  };
  Stack encoder;
  Stack decoder;
  Activation activation = Activation::kRelu;

  Expr places_in(const Expr& grid) const {
    const Dims half = {grid.size(2), grid.size(3), width / 2};
    const Expr rows = waves(grid.builder(), grid.size(2), width / 2).unsqueeze(1).expand(half);
    const Expr columns = waves(grid.builder(), grid.size(3), width / 2).expand(half);
    return rows.concat(columns, 2).reshape({grid.size(2) * grid.size(3), width});
  }

  // With its residual and its norm.
  Expr attend(const Layers& layers, const Placed& asking, const Placed& source,
              const std::string& name, int64_t heads) const {
    const auto dense = [&](const Expr& x, const std::string& layer) {
      return layers.linear(x, layer, width, true);
    };
    const Expr asked = dense(asking.keys, name + ".q_proj");
    const Expr keys = dense(source.keys, name + ".k_proj");
    const Expr mixed = attend_to_all(
        asked, split_keys_and_values(keys, dense(source.values, name + ".v_proj"), heads),
        1 / std::sqrt(width / heads));
    const Expr change = dense(mixed, layers.either(name + ".out_proj", name + ".o_proj"));
    return layers.layer_norm(asking.values + change, name + "_layer_norm", kEpsilon);
  }

  Expr feed_forward(const Layers& layers, const Expr& x, const std::string& name,
                    int64_t inner_width) const {
    const Expr inner =
        activate(layers.linear(x, layers.either(name + "fc1", name + "mlp.fc1"), inner_width, true),
                 activation);
    const Expr change =
        layers.linear(inner, layers.either(name + "fc2", name + "mlp.fc2"), width, true);
    return layers.layer_norm(x + change, name + "final_layer_norm", kEpsilon);
  }

  Placed encode(const Layers& layers, const Expr& pixels) const {
    const bool has_short_names = layers.has("backbone.model.bn1.weight") ||
                                 layers.has("backbone.model.embedder.embedder.convolution.weight");
    const Expr features = add_backbone(
        layers, pixels, has_short_names ? "backbone.model." : "backbone.conv_encoder.model.");
    const Expr grid = layers.convolution(features, "input_projection", Layers::Window{});
    const Expr places = places_in(grid);
    Expr x = grid.transpose({0, 2, 3, 1}).reshape({grid.size(0), places.size(0), width});
    for (int64_t index = 0; index < encoder.layers; ++index) {
      const std::string name = fmt::format("encoder.layers.{}.", index);
      const Placed tokens = {x, x + places};
      x = feed_forward(layers, attend(layers, tokens, tokens, name + "self_attn", encoder.heads),
                       name, encoder.inner_width);
    }
    layers.require_no_more("encoder.layers", encoder.layers);
    return {x, x + places};
  }

  Expr decode(const Layers& layers, const Placed& picture) const {
    const Expr places = layers.floats("query_position_embeddings.weight", {queries, width});
    Expr x = places.scalar(0).expand({picture.values.size(0), queries, width});
    for (int64_t index = 0; index < decoder.layers; ++index) {
      const std::string name = fmt::format("decoder.layers.{}.", index);
      const Placed tokens = {x, x + places};
      x = attend(layers, tokens, tokens, name + "self_attn", decoder.heads);
      x = attend(layers, {x, x + places}, picture, name + "encoder_attn", decoder.heads);
      x = feed_forward(layers, x, name, decoder.inner_width);
    }
    layers.require_no_more("decoder.layers", decoder.layers);
    return layers.layer_norm(x, "decoder.layernorm", kEpsilon);
  }

  Outputs add_outputs(const Layers& layers, const Expr& pixels) const {
    const Expr states = decode(layers, encode(layers, pixels));
    Expr x = layers.linear(states, "bbox_predictor.layers.0", width, true).apply("Relu");
    x = layers.linear(x, "bbox_predictor.layers.1", width, true).apply("Relu");
    const Expr boxes = layers.linear(x, "bbox_predictor.layers.2", 4, true).apply("Sigmoid");
    return {{"logits", layers.linear(states, "class_labels_classifier", labels + 1, true)},
            {"pred_boxes", boxes}};
  }
};

void read_backbone(const JsonField& config, Detr& model) {
  const JsonField backbone = config["backbone_config"];
  if (backbone["model_type"].present() && backbone["model_type"].text() == "resnet") {
    model.add_backbone = std::bind_front(&ConfiguredResNet::add, ConfiguredResNet::read(backbone));
    return;
  }
  for (const JsonField& name : {config["backbone"], backbone["backbone"]}) {
    if (name.present() && !is_timm_resnet(name.text())) name.reject("a ResNet");
  }
  const bool dilates =
      flag(config["dilation"], false) || backbone["output_stride"].integer(16, 32, 32) == 16;
  model.add_backbone = std::bind_front(&TimmResNet::add, TimmResNet{dilates});
}

}  // namespace

NetworkArchitecture read_detr(const JsonField& config) {
  require_head(config, "ForObjectDetection");
  if (const JsonField kind = config["position_embedding_type"];
      kind.present() && kind.text() != "sine") {
    kind.reject("sine");
  }
  Detr model;
  read_backbone(config, model);
  model.width = config["d_model"].integer(4, kMaxSize);
  if (model.width % 4 != 0) config["d_model"].reject("a multiple of 4");
  model.queries = config["num_queries"].integer(1, kMaxSize, 100);
  model.labels = read_label_count(config);
  const auto read_stack = [&](const std::string& name) -> Detr::Stack {
    return {config[name + "_layers"].integer(1, kMaxLayers),
            read_heads(config[name + "_attention_heads"], model.width),
            config[name + "_ffn_dim"].integer(1, kMaxSize)};
  };
  model.encoder = read_stack("encoder");
  model.decoder = read_stack("decoder");
  model.activation = read_activation(config["activation_function"], Activation::kRelu);
  return {"pixel_values",
          fmt::format("[batch, {}, height, width]", config["num_channels"].integer(1, 1024, 3)),
          "model.", std::bind_front(&Detr::add_outputs, model)};
}

}  // namespace linnet::models
