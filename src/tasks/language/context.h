#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/model.h"

namespace linnet {

class LanguageModel;

// The tokens that a model has read, and what it keeps of them. For one thread at a time. Each kind
// of model has its own kind, which LanguageModel::open() makes.
class Context {
 public:
  // Reading more at once is no faster, and takes more memory. Only so many give all their logits.
  static constexpr size_t kPieceTokens = 256;

  virtual ~Context() = default;

  const LanguageModel& model() const { return *model_; }
  const std::vector<int32_t>& tokens() const { return tokens_; }

  // The decoder's. Its job has the urgency of all the context's work.
  Runner& runner() { return runner_; }
  const std::shared_ptr<const Model>& decoder() const { return decoder_; }
  virtual void set_trace(Trace* trace) { runner_.set_trace(trace); }

  // From any thread. Until resume(), reading throws Cancelled, and generate() ends early.
  void cancel();
  void resume();

  // For a model with an encoder: forgets all tokens, and takes the text that the next ones answer.
  void read_source(std::span<const int32_t> source);

  // Forgets all but what `tokens` start with, short of their last, and gives how many are left.
  size_t keep_start_of(std::span<const int32_t> tokens);

  // Gives the logits after the last of them, or after each if the model gives all. They are valid
  // until the next call. If this throws, the context holds some of the tokens.
  std::span<const float> read(std::span<const int32_t> tokens);

 protected:
  Context(std::shared_ptr<const LanguageModel> model, std::shared_ptr<const Model> decoder);

 private:
  // Runs the encoder. Another runner that it uses shares the turn, and so the fate, of runner().
  virtual void encode(std::span<const int32_t> /*source*/) {}
  // Comes before the pieces that bring tokens() to so many.
  virtual void reserve(int64_t /*positions*/) {}
  // Runs the decoder on 1 to kPieceTokens tokens. They follow tokens(), which may have been cut
  // short since the last piece.
  virtual std::span<const float> read_piece(std::span<const int32_t> piece) = 0;

  std::shared_ptr<const LanguageModel> model_;
  std::shared_ptr<const Model> decoder_;
  Runner runner_;
  std::vector<int32_t> tokens_;
};

}  // namespace linnet
