#include "models/checkpoint.h"

#include <array>

#include "formats/model_source.h"
#include "models/architecture.h"

namespace linnet {
namespace {

using models::Architecture;

struct KnownArchitecture {
  std::string_view model_type;
  Architecture (*read)(const JsonField& config);
};

constexpr std::array<KnownArchitecture, 6> kArchitectures = {{
    {"gpt2", models::read_gpt2},
    {"gpt_neo", models::read_gpt_neo},
    {"llama", models::read_llama},
    {"mistral", models::read_llama},
    {"qwen2", models::read_llama},
    {"qwen3", models::read_llama},
}};

Architecture read_config(const JsonField& config) {
  if (config["quantization_config"].present()) {
    fail(ErrorCode::kNotImplemented,
         "its weights are quantised for another engine; use the original model, with --weights");
  }
  const std::string type = config["model_type"].text();
  std::string known;
  for (const KnownArchitecture& entry : kArchitectures) {
    if (entry.model_type == type) return entry.read(config);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", entry.model_type);
  }
  fail(ErrorCode::kNotImplemented, "the architecture '{:.40}' is unknown; the known ones are {}",
       type, known);
}

DeclaredPort port(std::string name, DType dtype, std::string_view shape) {
  return {std::move(name), dtype, DeclaredShape::parse(shape)};
}

class CheckpointSource : public ModelSource {
 public:
  CheckpointSource(const std::filesystem::path& folder, CheckpointOptions options)
      : name_(folder.string()),
        options_(std::move(options)),
        architecture_(read_json_file(folder / "config.json", read_config)),
        tensors_(read_safetensors_folder(folder)) {}

  const DecoderSizes& sizes() const { return architecture_.sizes; }
  std::string name() const override { return name_; }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = declare();
    try {
      build_graph(model, request, [&](Builder& builder, const Values& inputs) {
        const models::Layers layers(builder, tensors_, architecture_.prefix, options_.storage);
        models::Decoder decoder(builder, inputs, sizes(), options_);
        return Values{architecture_.add_logits(layers, decoder)};
      });
    } catch (const Error& error) {
      throw error.within(name_);
    }
    return model;
  }

 private:
  ImportedModel declare() const {
    const std::string_view batch = options_.has_cache ? "1" : "batch";
    ImportedModel model;
    model.inputs = {port("input_ids", DType::kI64, fmt::format("[{}, length]", batch))};
    if (options_.has_cache) {
      model.inputs.push_back(port("cache", DType::kF32,
                                  fmt::format("[{}, {}, capacity, {}]", 2 * sizes().layers,
                                              sizes().key_heads, sizes().head_depth)));
      model.inputs.push_back(port("past", DType::kF32, "[past, 0]"));
    }
    model.outputs = {
        port("logits", DType::kF32,
             fmt::format("[{}, {}, {}]", batch, options_.only_last_logits ? "1" : "length",
                         sizes().vocabulary))};
    return model;
  }

  std::string name_;
  CheckpointOptions options_;
  Architecture architecture_;
  NamedConstants tensors_;
};

}  // namespace

Checkpoint Checkpoint::open(const std::filesystem::path& folder, const CheckpointOptions& options) {
  const auto source = std::make_shared<const CheckpointSource>(folder, options);
  return {source, source->sizes()};
}

}  // namespace linnet
