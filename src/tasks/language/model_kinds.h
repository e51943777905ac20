// The kinds of LanguageModel, each in a file of its own. LanguageModel::load() chooses among them.
#pragma once

#include "formats/blueprint/blueprint.h"
#include "tasks/language/language_model.h"

namespace linnet {

// A Hugging Face decoder: config.json and safetensors.
std::shared_ptr<LanguageModel> load_causal_checkpoint(const std::filesystem::path& folder,
                                                      const LanguageOptions& options);

// The same with an encoder, such as T5.
std::shared_ptr<LanguageModel> load_encoder_decoder_checkpoint(const std::filesystem::path& folder,
                                                               const LanguageOptions& options);

// Causal, or with an encoder.
std::shared_ptr<LanguageModel> load_blueprint(const blueprint::Files& files,
                                              const LanguageOptions& options);

// `folder` has its tokenizer and any configs.
std::shared_ptr<LanguageModel> load_onnx_decoder(const std::filesystem::path& file,
                                                 const std::filesystem::path& folder,
                                                 const LanguageOptions& options);

}  // namespace linnet
