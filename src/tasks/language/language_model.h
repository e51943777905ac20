#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/model.h"
#include "models/checkpoint.h"
#include "text/tokenizer.h"

namespace linnet {

struct LanguageOptions {
  ModelOptions engine;
  std::string storage;      // see CheckpointOptions
  bool all_logits = false;  // for every position, and not only the last
};

// A causal model with its tokenizer. Threads may share one, each with a Context of its own.
struct LanguageModel {
  static std::shared_ptr<const LanguageModel> load(const std::filesystem::path& folder,
                                                   const LanguageOptions& options);

  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<int32_t> end_tokens;
  DecoderSizes sizes;
  std::shared_ptr<const Model> network;
};

// The tokens that a model has read, and their keys and values.
class Context {
 public:
  explicit Context(std::shared_ptr<const LanguageModel> model);

  const LanguageModel& model() const { return *model_; }
  Runner& runner() { return runner_; }
  const std::vector<int32_t>& tokens() const { return tokens_; }

  // Forgets all but what `tokens` start with, short of their last, and gives how many are left.
  size_t keep_start_of(std::span<const int32_t> tokens);

  // Gives the logits after the last of them, or after each if the model gives all. They are valid
  // until the next call. If this throws, the context holds some of the tokens.
  std::span<const float> read(std::span<const int32_t> tokens);

  // Reading more at once is no faster, and takes more memory. Only so many give all their logits.
  static constexpr size_t kPieceTokens = 256;

 private:
  void make_room(int64_t positions);
  std::span<const float> read_piece(std::span<const int32_t> tokens);

  std::shared_ptr<const LanguageModel> model_;
  Runner runner_;
  std::vector<int32_t> tokens_;
  Tensor cache_;
};

}  // namespace linnet
