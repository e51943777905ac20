#include "tasks/language/language_model.h"

#include <utility>

#include "base/json_field.h"
#include "formats/lef/source.h"
#include "formats/onnx/import.h"
#include "hub/language_files.h"
#include "models/checkpoint.h"
#include "tasks/language/model_kinds.h"

namespace linnet {
namespace {

std::vector<int32_t> end_tokens_in(const JsonField& config) {
  const JsonField field = config["eos_token_id"];
  if (field.is_number()) return {static_cast<int32_t>(field.integer(-1, INT32_MAX))};
  std::vector<int32_t> tokens;
  for (const JsonField& token : field.elements())
    tokens.push_back(static_cast<int32_t>(token.integer(0, INT32_MAX)));
  return tokens;
}

std::shared_ptr<LanguageModel> load_folder(const ModelPath& folder,
                                           const LanguageOptions& options) {
  const Manifest manifest = Manifest::of(folder);
  if (manifest.is_rebuilt() && manifest.origin == Manifest::Origin::kBlueprint) {
    return load_blueprint({folder / manifest.source_file, folder}, options);
  }
  if (manifest.is_rebuilt() && manifest.origin == Manifest::Origin::kOnnx) {
    const std::shared_ptr<const OnnxSource> source = lef::onnx_source_of(provider_of(folder));
    if (source == nullptr) fail_other_task(folder.string(), Manifest::Task::kGraph);
    return load_onnx_decoder(source, folder / manifest.source_file, folder, options);
  }
  if (checkpoint_task(folder) == CheckpointTask::kRewritesText) {
    return load_encoder_decoder_checkpoint(folder, options);
  }
  return load_causal_checkpoint(folder, options);
}

std::shared_ptr<LanguageModel> load_named(const std::string& model,
                                          const LanguageOptions& options) {
  // This also finds one by a file that is not called model.safetensors.
  if (const auto local = blueprint::Files::find(model)) return load_blueprint(*local, options);
  const LanguageFiles files = resolve_language_files(model);
  if (!files.onnx.empty()) {
    return load_onnx_decoder(OnnxSource::from_file(files.onnx), files.onnx, files.folder, options);
  }
  if (const auto found = blueprint::Files::find(files.folder)) {
    return load_blueprint(*found, options);
  }
  return load_folder(open_if_packed(files.folder), options);
}

}  // namespace

std::vector<int32_t> read_end_tokens(const ModelPath& folder) {
  for (const std::string name : {"generation_config.json", "config.json", "genai_config.json"}) {
    if (!(folder / name).exists()) continue;
    std::vector<int32_t> tokens = read_json_file(folder / name, [&](const JsonField& config) {
      return end_tokens_in(name.starts_with("genai") ? config["model"] : config);
    });
    if (!tokens.empty()) return tokens;
  }
  return {};
}

std::shared_ptr<const LanguageModel> LanguageModel::load(const std::string& model,
                                                         const LanguageOptions& options) {
  const std::shared_ptr<LanguageModel> loaded = load_named(model, options);
  loaded->name = model;
  return loaded;
}

std::shared_ptr<const LanguageModel> LanguageModel::load(const ModelPath& folder,
                                                         const std::string& name,
                                                         const LanguageOptions& options) {
  const std::shared_ptr<LanguageModel> loaded = load_folder(folder, options);
  loaded->name = name;
  return loaded;
}

LanguageModel::LanguageModel(const ModelPath& files)
    : folder(files), tokenizer(Tokenizer::load(files)), end_tokens(read_end_tokens(files)) {}

void LanguageModel::check_prompt(size_t tokens) const { check_length(tokens, longest_prompt()); }

void check_length(size_t tokens, int64_t limit) {
  if (tokens == 0) fail(ErrorCode::kInvalidArgument, "the prompt has no tokens; give it some text");
  if (std::cmp_greater(tokens, limit)) {
    fail(ErrorCode::kInvalidArgument,
         "the prompt has {} tokens, but the model's context holds {}; shorten it", tokens, limit);
  }
}

}  // namespace linnet
