// Whisper: two convolutions over a spectrogram, and then a transformer with learned positions.
#include <cmath>

#include "models/architecture.h"

namespace linnet::models {
namespace {

constexpr float kEpsilon = 1e-5F;

struct Whisper {
  EncoderSizes encoder;
  int64_t encoder_layers = 0;
  int64_t encoder_heads = 0;
  int64_t encoder_inner_width = 0;
  DecoderSizes sizes;
  int64_t inner_width = 0;
  Activation activation = Activation::kGelu;
  bool is_tied = true;

  Expr add_states(const Layers& layers, const Expr& features) const {
    Expr x =
        activate(layers.convolution(features, "encoder.conv1", sizes.width, 1), Activation::kGelu);
    x = activate(layers.convolution(x, "encoder.conv2", sizes.width, 2), Activation::kGelu);
    const int64_t length = encoder.context / 2;
    x = x.transpose({0, 2, 1}) + layers.embed(ops::positions(x.builder(), length),
                                              "encoder.embed_positions", length, sizes.width);
    for (int64_t index = 0; index < encoder_layers; ++index) {
      const std::string name = fmt::format("encoder.layers.{}.", index);
      const Expr input = layers.layer_norm(x, name + "self_attn_layer_norm", kEpsilon);
      x = x + attend(layers, input, name + "self_attn.",
                     keys_and_values(layers, input, name + "self_attn.", encoder_heads));
      x = x + feed_forward(layers, x, name, encoder_inner_width);
    }
    layers.require_no_more("encoder.layers", encoder_layers);
    return layers.layer_norm(x, "encoder.layer_norm", kEpsilon);
  }

  Memory add_memory(const Layers& layers, const Expr& states) const {
    Memory memory;
    for (int64_t index = 0; index < sizes.layers; ++index) {
      memory.layers.push_back(keys_and_values(
          layers, states, fmt::format("decoder.layers.{}.encoder_attn.", index), sizes.heads));
    }
    return memory;
  }

  Expr add_logits(const Layers& layers, Decoder& decoder, const Memory& memory) const {
    const std::string table = layers.token_table("decoder.embed_tokens", is_tied, "proj_out");
    Expr x = layers.embed(decoder.ids(), table, sizes.vocabulary, sizes.width);
    x = x +
        layers.embed(decoder.positions(), "decoder.embed_positions", sizes.context, sizes.width);
    for (int64_t index = 0; index < sizes.layers; ++index) {
      const std::string name = fmt::format("decoder.layers.{}.", index);
      x = x + attend_to_past(layers, decoder,
                             layers.layer_norm(x, name + "self_attn_layer_norm", kEpsilon),
                             name + "self_attn.");
      if (index + 1 == sizes.layers) x = decoder.wanted(x);
      x = x + attend(layers, layers.layer_norm(x, name + "encoder_attn_layer_norm", kEpsilon),
                     name + "encoder_attn.", memory.layers[index]);
      x = x + feed_forward(layers, x, name, inner_width);
    }
    layers.require_no_more("decoder.layers", sizes.layers);
    return layers.logits(layers.layer_norm(x, "decoder.layer_norm", kEpsilon), sizes.vocabulary,
                         table, is_tied, "proj_out");
  }

  KeysAndValues keys_and_values(const Layers& layers, const Expr& x, const std::string& name,
                                int64_t heads) const {
    const Expr keys = layers.linear(x, name + "k_proj", sizes.width, false);
    return split_keys_and_values(keys, layers.linear(x, name + "v_proj", sizes.width, true), heads);
  }

  Expr attend(const Layers& layers, const Expr& x, const std::string& name,
              const KeysAndValues& source) const {
    const Expr mixed = attend_to_all(layers.linear(x, name + "q_proj", sizes.width, true), source,
                                     1 / std::sqrt(source.keys.size(3).constant().value()));
    return layers.linear(mixed, name + "out_proj", sizes.width, true);
  }

  Expr attend_to_past(const Layers& layers, Decoder& decoder, const Expr& x,
                      const std::string& name) const {
    const Expr queries = decoder.heads_of(layers.linear(x, name + "q_proj", sizes.width, true));
    const Expr keys = decoder.heads_of(layers.linear(x, name + "k_proj", sizes.width, false));
    const Expr values = decoder.heads_of(layers.linear(x, name + "v_proj", sizes.width, true));
    const Expr mixed = decoder.attend(queries, keys, values, 1 / std::sqrt(sizes.head_depth));
    return layers.linear(mixed, name + "out_proj", sizes.width, true);
  }

  Expr feed_forward(const Layers& layers, const Expr& x, const std::string& name,
                    int64_t columns) const {
    const Expr input = layers.layer_norm(x, name + "final_layer_norm", kEpsilon);
    const Expr inner = activate(layers.linear(input, name + "fc1", columns, true), activation);
    return layers.linear(inner, name + "fc2", sizes.width, true);
  }
};

}  // namespace

EncoderDecoderArchitecture read_whisper(const JsonField& config) {
  Whisper model;
  DecoderSizes& sizes = model.sizes;
  sizes.layers = config["decoder_layers"].integer(1, kMaxLayers);
  sizes.width = config["d_model"].integer(1, kMaxSize);
  sizes.key_heads = sizes.heads = read_heads(config["decoder_attention_heads"], sizes.width);
  sizes.head_depth = sizes.width / sizes.heads;
  sizes.vocabulary = config["vocab_size"].integer(1, kMaxSize);
  sizes.context = config["max_target_positions"].integer(1, kMaxSize, 448);
  model.inner_width = config["decoder_ffn_dim"].integer(1, kMaxSize);

  model.encoder = {.width = sizes.width,
                   .context = 2 * config["max_source_positions"].integer(1, 1 << 16, 1500),
                   .bands = config["num_mel_bins"].integer(1, 1024, 80)};
  model.encoder_layers = config["encoder_layers"].integer(1, kMaxLayers);
  model.encoder_heads = read_heads(config["encoder_attention_heads"], sizes.width);
  model.encoder_inner_width = config["encoder_ffn_dim"].integer(1, kMaxSize);
  model.activation = read_activation(config["activation_function"], Activation::kGelu);
  model.is_tied = flag(config["tie_word_embeddings"], true);

  const auto add_states = [model](const Layers& layers, const EncoderInputs& inputs) {
    return model.add_states(layers, inputs.source);
  };
  return {{.sizes = model.encoder, .prefix = "model.", .add_states = add_states},
          sizes,
          std::bind_front(&Whisper::add_memory, model),
          std::bind_front(&Whisper::add_logits, model)};
}

}  // namespace linnet::models
