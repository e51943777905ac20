#include "models/checkpoint.h"

#include <algorithm>
#include <array>
#include <variant>

#include "formats/packed_folder.h"
#include "models/built_source.h"
#include "models/timm.h"

namespace linnet {
namespace models {
namespace {

using AnyArchitecture = std::variant<Architecture, EncoderArchitecture, EncoderDecoderArchitecture,
                                     NetworkArchitecture>;
using Ports = std::vector<DeclaredPort>;
using Source = std::shared_ptr<const ModelSource>;

template <auto kRead>
AnyArchitecture read_any(const JsonField& config) {
  return kRead(config);
}

struct KnownArchitecture {
  std::string_view model_type;
  CheckpointTask task;
  AnyArchitecture (*read)(const JsonField& config);
};

constexpr auto kArchitectures = std::to_array<KnownArchitecture>({
    {"gpt2", CheckpointTask::kContinuesText, read_any<read_gpt2>},
    {"gpt_neo", CheckpointTask::kContinuesText, read_any<read_gpt_neo>},
    {"llama", CheckpointTask::kContinuesText, read_any<read_llama>},
    {"mistral", CheckpointTask::kContinuesText, read_any<read_llama>},
    {"qwen2", CheckpointTask::kContinuesText, read_any<read_llama>},
    {"qwen3", CheckpointTask::kContinuesText, read_any<read_llama>},
    {"bert", CheckpointTask::kEncodesText, read_any<read_bert>},
    {"camembert", CheckpointTask::kEncodesText, read_any<read_bert>},
    {"distilbert", CheckpointTask::kEncodesText, read_any<read_bert>},
    {"mpnet", CheckpointTask::kEncodesText, read_any<read_bert>},
    {"roberta", CheckpointTask::kEncodesText, read_any<read_bert>},
    {"xlm-roberta", CheckpointTask::kEncodesText, read_any<read_bert>},
    {"t5", CheckpointTask::kRewritesText, read_any<read_t5>},
    {"whisper", CheckpointTask::kRecognisesSpeech, read_any<read_whisper>},
    {"wav2vec2", CheckpointTask::kSpellsSpeech, read_any<read_wav2vec2>},
    {"resnet", CheckpointTask::kClassifiesPictures, read_any<read_resnet>},
    {"vit", CheckpointTask::kClassifiesPictures, read_any<read_vit>},
    {"detr", CheckpointTask::kFindsObjects, read_any<read_detr>},
    {"timm's resnet", CheckpointTask::kClassifiesPictures, read_any<read_timm_resnet>},
    {"timm's vit", CheckpointTask::kClassifiesPictures, read_any<read_timm_vit>},
});

bool is_from_timm(const JsonField& config) {
  return config["architecture"].is_text() && config["pretrained_cfg"].present();
}

std::string type_of(const JsonField& config) {
  if (!is_from_timm(config)) return config["model_type"].text();
  const std::string name = config["architecture"].text();
  if (is_timm_resnet(name)) return "timm's resnet";
  return timm_vit_heads(name) > 0 ? "timm's vit" : "timm's " + name;
}

AnyArchitecture read_config(const JsonField& config) {
  if (config["quantization_config"].present()) {
    fail(ErrorCode::kNotImplemented,
         "its weights are quantised for another engine; use the original model, with --weights");
  }
  const std::string type = type_of(config);
  std::string known;
  for (const KnownArchitecture& entry : kArchitectures) {
    if (entry.model_type == type) return entry.read(config);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", entry.model_type);
  }
  fail(ErrorCode::kNotImplemented, "the architecture '{:.40}' is unknown; the known ones are {}",
       type, known);
}

// A checkpoint whose config has been read.
struct Described {
  explicit Described(const ModelPath& files) : folder(files) {
    const Manifest manifest = Manifest::of(folder);
    if (folder.archive() != nullptr && manifest.origin != Manifest::Origin::kCheckpoint) {
      linnet::fail_other_task(folder.string(), manifest.task);
    }
    architecture = read_json_file(folder / "config.json", [&](const JsonField& root) {
      config = root.dump();
      return read_config(root);
    });
  }

  Weights weights(const std::string& prefix, const std::string& storage) const {
    return Weights::open(folder, config, prefix, storage);
  }

  [[noreturn]] void fail_other_task() const {
    linnet::fail_other_task(folder.string(), checkpoint_task(folder).value());
  }

  ModelPath folder;
  std::string config;
  AnyArchitecture architecture;
};

DeclaredPort port(std::string name, DType dtype, std::string_view shape) {
  return {std::move(name), dtype, DeclaredShape::parse(shape)};
}

DeclaredPort tokens(std::string name, std::string_view batch = "batch") {
  return port(std::move(name), DType::kI64, fmt::format("[{}, length]", batch));
}

DeclaredPort optional_tokens(std::string name) {
  DeclaredPort result = tokens(std::move(name));
  result.has_default = true;
  return result;
}

DeclaredPort source_port(const EncoderSizes& sizes, std::string_view batch) {
  if (sizes.bands == 0) return tokens("input_ids", batch);
  return port("input_features", DType::kF32,
              fmt::format("[{}, {}, {}]", batch, sizes.bands, sizes.context));
}

Ports cached_decoder_ports(const DecoderSizes& sizes, DType cache_type = DType::kF32) {
  return {tokens("input_ids", "1"),
          port("cache", cache_type,
               fmt::format("[{}, {}, capacity, {}]", 2 * sizes.layers, sizes.key_heads,
                           sizes.head_depth)),
          port("past", DType::kF32, "[past, 0]")};
}

EncoderInputs encoder_inputs(const GraphInputs& inputs) {
  const Expr mask = inputs["attention_mask"];
  return {{inputs.builder, inputs.all[0]},
          mask == nullptr ? mask : mask_as_bias(mask),
          inputs["token_type_ids"]};
}

Source whole_model(const Described& files, const Architecture& model,
                   const CheckpointOptions& options) {
  const std::string variant = fmt::format("causal {} {} {}", options.has_cache,
                                          options.only_last_logits, name_of(options.cache_type()));
  return built_source(files.weights(model.prefix, options.storage), variant,
                      options.has_cache ? cached_decoder_ports(model.sizes, options.cache_type())
                                        : Ports{tokens("input_ids")},
                      [model, options](const Layers& layers, const GraphInputs& inputs) -> Outputs {
                        Decoder decoder(inputs.builder, inputs.all, model.sizes, options);
                        return {{"logits", model.add_logits(layers, decoder)}};
                      });
}

Source whole_model(const Described& files, const EncoderArchitecture& model,
                   const CheckpointOptions& options) {
  Ports ports = {tokens("input_ids"), optional_tokens("attention_mask")};
  if (model.has_token_types) ports.push_back(optional_tokens("token_type_ids"));
  return built_source(files.weights(model.prefix, options.storage), "encoder with head", ports,
                      [model](const Layers& layers, const GraphInputs& inputs) {
                        return model.add_head(layers,
                                              model.add_states(layers, encoder_inputs(inputs)));
                      });
}

Source whole_model(const Described& files, const EncoderDecoderArchitecture& model,
                   const CheckpointOptions& options) {
  Ports ports = {source_port(model.encoder.sizes, "batch"),
                 port("decoder_input_ids", DType::kI64, "[batch, decoder_length]")};
  if (model.encoder.sizes.bands == 0) ports.push_back(optional_tokens("attention_mask"));
  const auto add = [model, options](const Layers& layers, const GraphInputs& inputs) -> Outputs {
    const EncoderInputs source = encoder_inputs(inputs);
    Memory memory = model.add_memory(layers, model.encoder.add_states(layers, source));
    memory.mask = source.mask;
    Decoder decoder(inputs.builder, {inputs["decoder_input_ids"]}, model.sizes, options);
    return {{"logits", model.add_logits(layers, decoder, memory)}};
  };
  return built_source(files.weights(model.encoder.prefix, options.storage),
                      fmt::format("both halves {}", options.only_last_logits), ports, add);
}

Source whole_model(const Described& files, const NetworkArchitecture& model,
                   const CheckpointOptions& options) {
  return built_source(files.weights(model.prefix, options.storage), "network",
                      {port(model.input, DType::kF32, model.shape)},
                      [model](const Layers& layers, const GraphInputs& inputs) {
                        return model.add_outputs(layers, inputs[model.input]);
                      });
}

std::string keys_name(int64_t layer) { return fmt::format("keys.{}", layer); }
std::string values_name(int64_t layer) { return fmt::format("values.{}", layer); }

Source encoder_half(Weights weights, const EncoderDecoderArchitecture& model) {
  const auto add = [model](const Layers& layers, const GraphInputs& inputs) {
    const Memory memory =
        model.add_memory(layers, model.encoder.add_states(layers, encoder_inputs(inputs)));
    Outputs outputs;
    for (int64_t layer = 0; layer < model.sizes.layers; ++layer) {
      outputs.push_back({keys_name(layer), memory.layers[layer].keys});
      outputs.push_back({values_name(layer), memory.layers[layer].values});
    }
    return outputs;
  };
  return built_source(std::move(weights), "encoder half", {source_port(model.encoder.sizes, "1")},
                      add);
}

Source decoder_half(Weights weights, const EncoderDecoderArchitecture& model) {
  // Each token reads all of these weights, so their size sets its time.
  if (weights.storage.empty() && !has_compact_weights(weights.folder)) {
    weights.storage = kLosslessStorage;
  }
  Ports ports = cached_decoder_ports(model.sizes);
  const std::string shape =
      fmt::format("[1, {}, source_length, {}]", model.sizes.heads, model.sizes.head_depth);
  for (int64_t layer = 0; layer < model.sizes.layers; ++layer) {
    ports.push_back(port(keys_name(layer), DType::kF32, shape));
    ports.push_back(port(values_name(layer), DType::kF32, shape));
  }
  const auto add = [model](const Layers& layers, const GraphInputs& inputs) -> Outputs {
    Memory memory;
    for (int64_t layer = 0; layer < model.sizes.layers; ++layer)
      memory.layers.push_back({inputs[keys_name(layer)], inputs[values_name(layer)]});
    Decoder decoder(inputs.builder, inputs.all, model.sizes,
                    {.has_cache = true, .only_last_logits = true});
    return {{"logits", model.add_logits(layers, decoder, memory)}};
  };
  return built_source(std::move(weights), "decoder half", ports, add);
}

}  // namespace
}  // namespace models

std::optional<CheckpointTask> checkpoint_task(const ModelPath& folder) {
  if (!(folder / "config.json").exists()) return std::nullopt;
  const std::string type = read_json_file(folder / "config.json", [](const JsonField& config) {
    const bool has_type = config["model_type"].is_text() || models::is_from_timm(config);
    return has_type ? models::type_of(config) : "";
  });
  const auto* known =
      std::ranges::find(models::kArchitectures, type, &models::KnownArchitecture::model_type);
  return known != models::kArchitectures.end() ? std::optional(known->task) : std::nullopt;
}

Manifest::Task packed_task(CheckpointTask task) {
  using enum Manifest::Task;
  if (task > CheckpointTask::kRecognisesSpeech) return kGraph;  // its commands run just that
  return std::array{kGeneration, kEmbedding, kRewriting, kTranscription}[static_cast<size_t>(task)];
}

void fail_other_task(const std::string& name, CheckpointTask task) {
  if (packed_task(task) != Manifest::Task::kGraph) fail_other_task(name, packed_task(task));
  fail(ErrorCode::kInvalidArgument, "{} is a model that {}", name,
       task == CheckpointTask::kClassifiesPictures
           ? "classifies pictures; use it with `linnet classify`"
       : task == CheckpointTask::kFindsObjects ? "finds objects; use it with `linnet detect`"
                                               : "spells out speech; use it with `linnet ctc`");
}

Checkpoint Checkpoint::open(const ModelPath& folder, const CheckpointOptions& options) {
  const models::Described files(folder);
  const auto* causal = std::get_if<models::Architecture>(&files.architecture);
  if (causal == nullptr && options.has_cache) files.fail_other_task();
  const auto open = [&](const auto& model) { return models::whole_model(files, model, options); };
  return {std::visit(open, files.architecture), causal != nullptr ? causal->sizes : DecoderSizes()};
}

EncoderCheckpoint EncoderCheckpoint::open(const ModelPath& folder, const std::string& storage) {
  const models::Described files(folder);
  const auto* pair = std::get_if<models::EncoderDecoderArchitecture>(&files.architecture);
  const auto* encoder = pair != nullptr
                            ? &pair->encoder
                            : std::get_if<models::EncoderArchitecture>(&files.architecture);
  if (encoder == nullptr || encoder->sizes.bands > 0) files.fail_other_task();
  const auto add = [model = *encoder](const models::Layers& layers,
                                      const models::GraphInputs& inputs) -> models::Outputs {
    return {{"last_hidden_state", model.add_states(layers, models::encoder_inputs(inputs))}};
  };
  return {
      models::built_source(files.weights(encoder->prefix, storage), "encoder",
                           {models::tokens("input_ids"), models::tokens("attention_mask")}, add),
      encoder->sizes};
}

EncoderDecoderCheckpoint EncoderDecoderCheckpoint::open(const ModelPath& folder, Reads reads,
                                                        const std::string& storage) {
  const models::Described files(folder);
  const auto* model = std::get_if<models::EncoderDecoderArchitecture>(&files.architecture);
  if (model == nullptr || (model->encoder.sizes.bands > 0) != (reads == Reads::kSpeech))
    files.fail_other_task();
  const auto weights = files.weights(model->encoder.prefix, storage);
  return {models::encoder_half(weights, *model), models::decoder_half(weights, *model),
          model->encoder.sizes, model->sizes};
}

}  // namespace linnet
