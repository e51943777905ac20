// BERT and its kin: LayerNorm after each residual sum, learned positions, and a head for a task.
#include <cmath>

#include "models/architecture.h"

namespace linnet::models {
namespace {

// The kin differ mostly in what they call things.
struct LayerNames {
  const char* stack;
  const char* query;
  const char* key;
  const char* value;
  const char* output;
  const char* attention_norm;
  const char* widen;
  const char* narrow;
  const char* last_norm;
};

constexpr LayerNames kBertLayers = {
    "encoder.layer",        "attention.self.query",   "attention.self.key",
    "attention.self.value", "attention.output.dense", "attention.output.LayerNorm",
    "intermediate.dense",   "output.dense",           "output.LayerNorm"};
constexpr LayerNames kDistilBertLayers = {
    "transformer.layer", "attention.q_lin",   "attention.k_lin",
    "attention.v_lin",   "attention.out_lin", "sa_layer_norm",
    "ffn.lin1",          "ffn.lin2",          "output_layer_norm"};
constexpr LayerNames kMpNetLayers = {
    "encoder.layer",      "attention.attn.q", "attention.attn.k",
    "attention.attn.v",   "attention.attn.o", "attention.LayerNorm",
    "intermediate.dense", "output.dense",     "output.LayerNorm"};

struct HeadNames {
  const char* transform;  // these four predict masked tokens
  const char* transform_norm;
  const char* vocabulary;
  const char* tied_bias;
  const char* pooler;  // and these two classify a text
  const char* classifier;
};

constexpr HeadNames kBertHeads = {"cls.predictions.transform.dense",
                                  "cls.predictions.transform.LayerNorm",
                                  "cls.predictions.decoder",
                                  "cls.predictions.bias",
                                  "pooler.dense",
                                  "classifier"};
constexpr HeadNames kDistilBertHeads = {"vocab_transform", "vocab_layer_norm",
                                        "vocab_projector", "vocab_projector.bias",
                                        "pre_classifier",  "classifier"};
constexpr HeadNames kRobertaHeads = {"lm_head.dense", "lm_head.layer_norm", "lm_head.decoder",
                                     "lm_head.bias",  "classifier.dense",   "classifier.out_proj"};

enum class Kin : uint8_t { kBert, kDistilBert, kRoberta, kMpNet };

struct Bert {
  Kin kin = Kin::kBert;
  LayerNames names = kBertLayers;
  HeadNames head_names = kBertHeads;
  std::string task;  // the class in transformers, such as BertForMaskedLM
  EncoderSizes sizes;
  int64_t layer_count = 0;
  int64_t heads = 0;
  int64_t inner_width = 0;
  int64_t vocabulary = 0;
  int64_t position_count = 0;
  int64_t type_count = 0;
  int64_t labels = 0;
  std::optional<int64_t> padding;  // the token, where positions count on from its id
  float epsilon = 1e-12F;
  Activation activation = Activation::kGelu;
  bool is_tied = true;

  std::string table(const Layers& layers) const {
    return layers.token_table("embeddings.word_embeddings", is_tied, head_names.vocabulary);
  }

  Expr positions(const Expr& ids) const {
    Builder& builder = ids.builder();
    if (!padding) return ops::positions(builder, ids.size(1));
    const auto first = static_cast<double>(*padding);
    const Expr is_text = ids.apply("Equal", ids.scalar(first)).apply("Not").cast(DType::kI64);
    return ops::add_from_source(builder, "CumSum", {is_text}, {{"axis", Dims{1}}}) * is_text +
           first;
  }

  Expr embed(const Layers& layers, const EncoderInputs& inputs) const {
    const Expr ids = checked_tokens(inputs.source, vocabulary, sizes.context);
    Expr x = layers.embed(ids, table(layers), vocabulary, sizes.width);
    if (type_count > 0) {
      const Expr types = inputs.types == nullptr
                             ? ids.scalar(0)
                             : inputs.types.require_below(type_count, "a token's type");
      x = x + layers.embed(types, "embeddings.token_type_embeddings", type_count, sizes.width);
    }
    x = x +
        layers.embed(positions(ids), "embeddings.position_embeddings", position_count, sizes.width);
    return layers.layer_norm(x, "embeddings.LayerNorm", epsilon);
  }

  Expr add_states(const Layers& layers, const EncoderInputs& inputs) const {
    Expr x = embed(layers, inputs);
    Expr bias = inputs.mask;
    if (kin == Kin::kMpNet) {
      bias = ops::plus_optional(
          RelativeBias().add(layers, x.builder(), "encoder.relative_attention_bias", heads,
                             x.size(1), 0, false),
          bias);
    }
    for (int64_t index = 0; index < layer_count; ++index) {
      const std::string name = fmt::format("{}.{}.", names.stack, index);
      const auto dense = [&](const Expr& input, const char* part) {
        return layers.linear(input, name + part, sizes.width, true);
      };
      const Expr queries = dense(x, names.query);
      const Expr keys = dense(x, names.key);
      const Expr mixed =
          attend_to_all(queries, split_keys_and_values(keys, dense(x, names.value), heads),
                        1 / std::sqrt(sizes.width / heads), bias);
      x = layers.layer_norm(x + dense(mixed, names.output), name + names.attention_norm, epsilon);
      const Expr inner =
          activate(layers.linear(x, name + names.widen, inner_width, true), activation);
      x = layers.layer_norm(x + dense(inner, names.narrow), name + names.last_norm, epsilon);
    }
    layers.require_no_more(names.stack, layer_count);
    return x;
  }

  Expr pool(const Layers& layers, const Expr& states, const std::string& name) const {
    const Expr first = states.slice(1, 0, 1).reshape({states.size(0), sizes.width});
    return layers.linear(first, name, sizes.width, true)
        .apply(kin == Kin::kDistilBert ? "Relu" : "Tanh");
  }

  Expr predict_tokens(const Layers& layers, const Expr& states) const {
    const std::string head = head_names.vocabulary;
    Expr x = activate(layers.linear(states, head_names.transform, sizes.width, true),
                      padding ? Activation::kGelu : activation);
    x = layers.layer_norm(x, head_names.transform_norm, epsilon);
    x = layers.logits(x, vocabulary, table(layers), is_tied, head);
    return x + layers.vector(layers.has(head + ".bias") ? head + ".bias" : head_names.tied_bias,
                             vocabulary);
  }

  Outputs add_head(const Layers& layers, const Expr& states) const {
    if (task.ends_with("ForMaskedLM")) return {{"logits", predict_tokens(layers, states)}};
    if (task.ends_with("ForSequenceClassification")) {
      const Expr pooled = pool(layers, states, head_names.pooler);
      return {{"logits", layers.linear(pooled, head_names.classifier, labels, true)}};
    }
    if (task.ends_with("ForTokenClassification"))
      return {{"logits", layers.linear(states, "classifier", labels, true)}};
    if (task.ends_with("ForQuestionAnswering")) {
      const Expr both = layers.linear(states, "qa_outputs", 2, true);
      const Dims shape = {states.size(0), states.size(1)};
      return {{"start_logits", both.slice(2, 0, 1).reshape(shape)},
              {"end_logits", both.slice(2, 1, 1).reshape(shape)}};
    }
    Outputs outputs = {{"last_hidden_state", states}};
    if (layers.has("pooler.dense.weight"))
      outputs.push_back({"pooler_output", pool(layers, states, "pooler.dense")});
    return outputs;
  }
};

void read_distilbert_sizes(const JsonField& config, Bert& model) {
  model.sizes.width = config["dim"].integer(1, kMaxSize);
  model.layer_count = config["n_layers"].integer(1, kMaxLayers);
  model.heads = read_heads(config["n_heads"], model.sizes.width);
  model.inner_width = config["hidden_dim"].integer(1, kMaxSize);
  model.activation = read_activation(config["activation"], Activation::kGelu);
}

void read_bert_sizes(const JsonField& config, Bert& model) {
  model.sizes.width = config["hidden_size"].integer(1, kMaxSize);
  model.layer_count = config["num_hidden_layers"].integer(1, kMaxLayers);
  model.heads = read_heads(config["num_attention_heads"], model.sizes.width);
  model.inner_width = config["intermediate_size"].integer(1, kMaxSize);
  model.activation = read_activation(config["hidden_act"], Activation::kGelu);
  model.epsilon = static_cast<float>(config["layer_norm_eps"].number(0, 1, 1e-12));
  if (model.kin != Kin::kMpNet)
    model.type_count = config["type_vocab_size"].integer(1, kMaxSize, 2);
}

}  // namespace

EncoderArchitecture read_bert(const JsonField& config) {
  if (flag(config["is_decoder"], false)) config["is_decoder"].reject("false");
  if (const JsonField kind = config["position_embedding_type"];
      kind.present() && kind.text() != "absolute") {
    kind.reject("absolute");
  }
  const std::string type = config["model_type"].text();
  Bert model;
  std::string prefix = type + '.';
  if (type == "distilbert") {
    model = {Kin::kDistilBert, kDistilBertLayers, kDistilBertHeads};
  } else if (type == "mpnet") {
    model = {Kin::kMpNet, kMpNetLayers, kRobertaHeads};
  } else if (type != "bert") {
    model = {Kin::kRoberta, kBertLayers, kRobertaHeads};
    prefix = "roberta.";
  }
  (model.kin == Kin::kDistilBert ? read_distilbert_sizes : read_bert_sizes)(config, model);
  model.vocabulary = config["vocab_size"].integer(1, kMaxSize);
  model.position_count = config["max_position_embeddings"].integer(3, kMaxSize, 512);
  if (model.kin == Kin::kMpNet) model.padding = 1;
  if (model.kin == Kin::kRoberta)
    model.padding = config["pad_token_id"].integer(0, model.position_count - 2, 1);
  model.sizes.context = model.position_count - (model.padding ? *model.padding + 1 : 0);

  if (const auto classes = config["architectures"].elements(); !classes.empty())
    model.task = classes[0].text();
  model.labels = read_label_count(config);
  model.is_tied = flag(config["tie_word_embeddings"], true);
  return {model.sizes, prefix, model.type_count > 0, std::bind_front(&Bert::add_states, model),
          std::bind_front(&Bert::add_head, model)};
}

}  // namespace linnet::models
