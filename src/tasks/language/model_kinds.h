// The kinds of LanguageModel, each in a file of its own. LanguageModel::load() chooses among them.
#pragma once

#include "formats/blueprint/blueprint.h"
#include "tasks/language/language_model.h"

namespace linnet {

class OnnxSource;

// A Hugging Face decoder: config.json and safetensors.
std::shared_ptr<LanguageModel> load_causal_checkpoint(const ModelPath& folder,
                                                      const LanguageOptions& options);

// The same with an encoder, such as T5.
std::shared_ptr<LanguageModel> load_encoder_decoder_checkpoint(const ModelPath& folder,
                                                               const LanguageOptions& options);

// Causal, or with an encoder.
std::shared_ptr<LanguageModel> load_blueprint(const blueprint::Files& files,
                                              const LanguageOptions& options);

// `file` is the source's, and `folder` has its tokenizer and any configs.
std::shared_ptr<LanguageModel> load_onnx_decoder(const std::shared_ptr<const OnnxSource>& source,
                                                 const ModelPath& file, const ModelPath& folder,
                                                 const LanguageOptions& options);

// The graph that it runs, as onnx_step.h describes it. Throws if the source is no decoder.
std::shared_ptr<const ModelSource> onnx_decoder_step(
    const std::shared_ptr<const OnnxSource>& source, const ModelPath& folder,
    const LanguageOptions& options);

}  // namespace linnet
