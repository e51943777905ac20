// The vision transformer: patches as tokens, after one more whose last state is classified.
#include <cmath>

#include "models/architecture.h"
#include "models/timm.h"

namespace linnet::models {
namespace {

struct Names {
  const char* patches;
  const char* first_token;
  const char* positions;
  const char* stack;
  const char* attention_norm;
  const char* query;  // or all three, if there is no key
  const char* key;
  const char* value;
  const char* output;
  const char* inner_norm;
  const char* widen;
  const char* narrow;
  const char* last_norm;
  const char* head;
};

constexpr Names kTransformersNames = {"embeddings.patch_embeddings.projection",
                                      "embeddings.cls_token",
                                      "embeddings.position_embeddings",
                                      "encoder.layer",
                                      "layernorm_before",
                                      "attention.attention.query",
                                      "attention.attention.key",
                                      "attention.attention.value",
                                      "attention.output.dense",
                                      "layernorm_after",
                                      "intermediate.dense",
                                      "output.dense",
                                      "layernorm",
                                      "classifier"};
constexpr Names kTimmNames = {"patch_embed.proj", "cls_token", "pos_embed", "blocks",    "norm1",
                              "attn.qkv",         nullptr,     nullptr,     "attn.proj", "norm2",
                              "mlp.fc1",          "mlp.fc2",   "norm",      "head"};

struct VisionTransformer {
  Names names = kTransformersNames;
  std::optional<int64_t> layer_count;  // or as many as the file has
  int64_t heads = 0;
  float epsilon = 1e-6F;
  Activation activation = Activation::kGelu;

  static Expr dense(const Layers& layers, const Expr& x, const std::string& name) {
    return layers.linear(x, name, layers.shape_of(name + ".weight", 2)[0],
                         layers.has(name + ".bias"));
  }

  Expr embed(const Layers& layers, const Expr& pixels) const {
    const std::string name = names.patches;
    const int64_t side = layers.shape_of(name + ".weight", 4).back();
    const Expr grid = layers.convolution(pixels, name, {.stride = side, .is_padded = false});
    const int64_t width = grid.size(1).constant().value();
    const int64_t patches = (grid.size(2) * grid.size(3)).constant().value();
    const Expr first = layers.floats(names.first_token, {1, 1, width});
    const Expr tokens = grid.transpose({0, 2, 3, 1}).reshape({grid.size(0), patches, width});
    return first.expand({grid.size(0), 1, width}).concat(tokens, 1) +
           layers.floats(names.positions, {1, patches + 1, width});
  }

  // The last layer has queries only for the token that is classified.
  Expr attend(const Layers& layers, const Expr& x, const std::string& name,
              const Dim& queries) const {
    const int64_t width = x.size(2).constant().value();
    const double scale = 1 / std::sqrt(width / heads);
    if (names.key == nullptr) {
      const Expr all = dense(layers, x, name + names.query);
      const auto part = [&](int64_t index) { return all.slice(2, index * width, width); };
      return attend_to_all(part(0).slice(1, 0, queries),
                           split_keys_and_values(part(1), part(2), heads), scale);
    }
    const Expr asked = dense(layers, x.slice(1, 0, queries), name + names.query);
    const Expr keys = dense(layers, x, name + names.key);
    return attend_to_all(
        asked, split_keys_and_values(keys, dense(layers, x, name + names.value), heads), scale);
  }

  Outputs add_outputs(const Layers& layers, const Expr& pixels) const {
    const auto name_of = [&](int64_t index) { return fmt::format("{}.{}.", names.stack, index); };
    int64_t count = layer_count.value_or(1);
    while (!layer_count && layers.has(name_of(count) + names.attention_norm + ".weight")) ++count;

    Expr x = embed(layers, pixels);
    for (int64_t index = 0; index < count; ++index) {
      const std::string name = name_of(index);
      const Dim wanted = index + 1 < count ? x.size(1) : Dim(1);
      const Expr mixed =
          attend(layers, layers.layer_norm(x, name + names.attention_norm, epsilon), name, wanted);
      x = x.slice(1, 0, wanted) + dense(layers, mixed, name + names.output);
      const Expr inner =
          dense(layers, layers.layer_norm(x, name + names.inner_norm, epsilon), name + names.widen);
      x = x + dense(layers, activate(inner, activation), name + names.narrow);
    }
    layers.require_no_more(names.stack, count);
    x = layers.layer_norm(x, names.last_norm, epsilon).reshape({x.size(0), x.size(2)});
    return {{"logits", dense(layers, x, names.head)}};
  }

  NetworkArchitecture architecture(const PictureInput& input, const char* prefix) const {
    return {"pixel_values",
            fmt::format("[batch, {}, {}, {}]", input.channels, input.height, input.width), prefix,
            std::bind_front(&VisionTransformer::add_outputs, *this)};
  }
};

}  // namespace

NetworkArchitecture read_vit(const JsonField& config) {
  require_head(config, "ForImageClassification");
  VisionTransformer model;
  model.layer_count = config["num_hidden_layers"].integer(1, kMaxLayers, 12);
  model.heads =
      read_heads(config["num_attention_heads"], config["hidden_size"].integer(1, kMaxSize));
  model.epsilon = static_cast<float>(config["layer_norm_eps"].number(0, 1, 1e-12));
  model.activation = read_activation(config["hidden_act"], Activation::kGelu);

  const JsonField size = config["image_size"];
  const std::vector<JsonField> sides = size.is_list() ? size.elements() : std::vector{size, size};
  if (sides.size() != 2) size.reject("a side, or a height and a width");
  return model.architecture({config["num_channels"].integer(1, 1024, 3),
                             sides[0].integer(1, 1 << 14, 224), sides[1].integer(1, 1 << 14, 224)},
                            "vit.");
}

NetworkArchitecture read_timm_vit(const JsonField& config) {
  require_timm_defaults(config, "token");
  const VisionTransformer model = {.names = kTimmNames,
                                   .heads = timm_vit_heads(config["architecture"].text())};
  return model.architecture(read_timm_input(config), "timm_model.");
}

}  // namespace linnet::models
