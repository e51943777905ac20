#include "models/resnet.h"

#include "models/architecture.h"
#include "models/timm.h"

namespace linnet::models {
namespace {

using Window = Layers::Window;

Expr relu(const Expr& x) { return activate(x, Activation::kRelu); }

Expr max_pool(const Expr& x) {
  return ops::add_from_source(
      x.builder(), "MaxPool", {x},
      {{"kernel_shape", Dims{3, 3}}, {"strides", Dims{2, 2}}, {"pads", Dims{1, 1, 1, 1}}});
}

Expr mean_pixel(const Expr& x) {
  return ops::add_from_source(x.builder(), "GlobalAveragePool", {x}, {});
}

Outputs classified(const Layers& layers, const Expr& features, const std::string& head) {
  const Expr pooled = mean_pixel(features).reshape({features.size(0), features.size(1)});
  return {{"logits", layers.linear(pooled, head, layers.shape_of(head + ".weight", 2)[0], true)}};
}

std::string open_picture(int64_t channels) {
  return fmt::format("[batch, {}, height, width]", channels);
}

Expr timm_stem(const Layers& layers, Expr x, const std::string& prefix) {
  const std::string name = prefix + "conv1";
  if (layers.has(name + ".0.weight")) {  // three small filters for the large one
    x = relu(layers.batch_norm(layers.convolution(x, name + ".0", Window{2}), name + ".1"));
    x = relu(layers.batch_norm(layers.convolution(x, name + ".3", Window{}), name + ".4"));
    x = layers.convolution(x, name + ".6", Window{});
  } else {
    x = layers.convolution(x, name, Window{2});
  }
  return max_pool(relu(layers.batch_norm(x, prefix + "bn1")));
}

Expr timm_shortcut(const Layers& layers, Expr x, const std::string& name, int64_t stride) {
  if (layers.has(name + "0.weight")) {
    return layers.batch_norm(layers.convolution(x, name + "0", Window{stride}), name + "1");
  }
  if (!layers.has(name + "1.weight")) return x;
  if (stride > 1) {
    x = ops::add_from_source(
        x.builder(), "AveragePool", {x},
        {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}, {"ceil_mode", int64_t{1}}});
  }
  return layers.batch_norm(layers.convolution(x, name + "1", Window{}), name + "2");
}

// `first` is for its first 3x3 filter.
Expr timm_block(const Layers& layers, const Expr& input, const std::string& name,
                const Window& first, int64_t dilation) {
  const auto layer = [&](const Expr& x, int index, const Window& window) {
    return layers.batch_norm(layers.convolution(x, fmt::format("{}conv{}", name, index), window),
                             fmt::format("{}bn{}", name, index));
  };
  Expr x = layers.has(name + "conv3.weight")
               ? layer(relu(layer(relu(layer(input, 1, {})), 2, first)), 3, {})
               : layer(relu(layer(input, 1, first)), 2, {.dilation = dilation});
  if (layers.has(name + "se.fc1.weight")) {
    const Expr squeezed = relu(layers.convolution(mean_pixel(x), name + "se.fc1", Window{}));
    x = x * layers.convolution(squeezed, name + "se.fc2", Window{}).apply("Sigmoid");
  }
  return relu(x + timm_shortcut(layers, input, name + "downsample.", first.stride));
}

}  // namespace

Expr TimmResNet::add(const Layers& layers, const Expr& pixels, const std::string& prefix) const {
  constexpr int kStages = 4;
  Expr x = timm_stem(layers, pixels, prefix);
  for (int stage = 1; stage <= kStages; ++stage) {
    const int64_t dilation = stage == kStages && dilates_last_stage ? 2 : 1;
    const auto name_of = [&](int block) {
      return fmt::format("{}layer{}.{}.", prefix, stage, block);
    };
    x = timm_block(layers, x, name_of(0), {stage == 1 ? 1 : 2 / dilation}, dilation);
    int block = 1;
    for (; layers.has(name_of(block) + "conv1.weight"); ++block) {
      x = timm_block(layers, x, name_of(block), {.dilation = dilation}, dilation);
    }
    layers.require_no_more(fmt::format("{}layer{}", prefix, stage), block);
  }
  return x;
}

ConfiguredResNet ConfiguredResNet::read(const JsonField& config) {
  ConfiguredResNet model;
  for (const JsonField& depth : config["depths"].elements()) {
    model.depths.push_back(depth.integer(1, kMaxLayers));
  }
  if (model.depths.empty()) model.depths = {3, 4, 6, 3};
  if (const JsonField kind = config["layer_type"]; kind.present()) {
    model.has_bottlenecks = kind.text() == "bottleneck";
    if (!model.has_bottlenecks && kind.text() != "basic") kind.reject("basic or bottleneck");
  }
  model.strides_first_stage = flag(config["downsample_in_first_stage"], false);
  model.strides_first_layer = flag(config["downsample_in_bottleneck"], false);
  model.activation = read_activation(config["hidden_act"], Activation::kRelu);
  return model;
}

Expr ConfiguredResNet::add(const Layers& layers, const Expr& pixels,
                           const std::string& prefix) const {
  const auto layer = [&](const Expr& x, const std::string& name, int64_t stride) {
    return layers.batch_norm(layers.convolution(x, name + ".convolution", Window{stride}),
                             name + ".normalization");
  };
  // Whatever the activation, those within a block are ReLU.
  const auto block = [&](const Expr& input, const std::string& name, int64_t stride) {
    const bool strides_first = strides_first_layer || !has_bottlenecks;
    Expr x = relu(layer(input, name + "layer.0", strides_first ? stride : 1));
    x = layer(x, name + "layer.1", strides_first ? 1 : stride);
    if (has_bottlenecks) x = layer(relu(x), name + "layer.2", 1);
    const bool projects = stride > 1 || x.size(1) != input.size(1);
    return activate(x + (projects ? layer(input, name + "shortcut", stride) : input), activation);
  };

  Expr x = max_pool(activate(layer(pixels, prefix + "embedder.embedder", 2), activation));
  for (size_t stage = 0; stage < depths.size(); ++stage) {
    const std::string stack = fmt::format("{}encoder.stages.{}.layers", prefix, stage);
    for (int64_t index = 0; index < depths[stage]; ++index) {
      const bool strides = index == 0 && (stage > 0 || strides_first_stage);
      x = block(x, fmt::format("{}.{}.", stack, index), strides ? 2 : 1);
    }
    layers.require_no_more(stack, depths[stage]);
  }
  layers.require_no_more(prefix + "encoder.stages", std::ssize(depths));
  return x;
}

NetworkArchitecture read_resnet(const JsonField& config) {
  require_head(config, "ForImageClassification");
  return {"pixel_values", open_picture(config["num_channels"].integer(1, 1024, 3)), "resnet.",
          [model = ConfiguredResNet::read(config)](const Layers& layers, const Expr& pixels) {
            return classified(layers, model.add(layers, pixels, ""), "classifier.1");
          }};
}

NetworkArchitecture read_timm_resnet(const JsonField& config) {
  require_timm_defaults(config, "avg");
  return {"pixel_values", open_picture(read_timm_input(config).channels), "timm_model.",
          [](const Layers& layers, const Expr& pixels) {
            return classified(layers, TimmResNet().add(layers, pixels, ""), "fc");
          }};
}

}  // namespace linnet::models
