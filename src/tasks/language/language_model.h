#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model.h"
#include "tasks/language/context.h"
#include "text/tokenizer.h"

namespace linnet {

struct LanguageOptions {
  ModelOptions engine;
  std::string storage;      // see CheckpointOptions
  bool all_logits = false;  // for every position, and not only the last
};

// A model that writes text, with its tokenizer. Threads may share one, each with a Context of its
// own.
class LanguageModel : public std::enable_shared_from_this<LanguageModel> {
 public:
  // `model` is a path or a name on the hub, which is downloaded if need be.
  static std::shared_ptr<const LanguageModel> load(const std::string& model,
                                                   const LanguageOptions& options);
  // Of a folder that holds safetensors, or a packed one.
  static std::shared_ptr<const LanguageModel> load(const ModelPath& folder, const std::string& name,
                                                   const LanguageOptions& options);

  virtual ~LanguageModel() = default;

  // An empty context, which keeps the model alive.
  virtual std::unique_ptr<Context> open() const = 0;

  // The tokens of a prompt that is plain text, with the special ones that the model wants.
  virtual std::vector<int32_t> encode(std::string_view text) const {
    return tokenizer->encode(text);
  }

  // Then a prompt goes to the encoder, and the decoder answers it in place of continuing it.
  bool has_encoder() const { return !start_tokens.empty(); }

  int64_t longest_prompt() const { return has_encoder() ? longest_source : context; }
  void check_prompt(size_t tokens) const;  // throws if it is empty or too long

  std::string name;  // as it was given
  ModelPath folder;  // of the tokenizer and any chat template
  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<int32_t> end_tokens;
  int64_t vocabulary = 0;  // the length of a row of logits
  int64_t context = 0;     // the most tokens that the decoder reads

  // Only with an encoder: what the decoder starts from, and the most tokens that the encoder reads.
  std::vector<int32_t> start_tokens;
  int64_t longest_source = 0;

  // False for a format that has no place for one, so that chat needs a transcript of its own.
  bool may_have_template = true;

 protected:
  LanguageModel() = default;
  // Reads the tokenizer and the end tokens.
  explicit LanguageModel(const ModelPath& files);
};

// Of the first that has any: generation_config.json, config.json or genai_config.json.
std::vector<int32_t> read_end_tokens(const ModelPath& folder);

// Throws unless a prompt has from 1 to `limit` tokens.
void check_length(size_t tokens, int64_t limit);

}  // namespace linnet
