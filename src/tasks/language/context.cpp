#include "tasks/language/context.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/scheduler.h"
#include "tasks/language/language_model.h"

namespace linnet {

Context::Context(std::shared_ptr<const LanguageModel> model, std::shared_ptr<const Model> decoder)
    : model_(std::move(model)), decoder_(std::move(decoder)), runner_(decoder_) {}

void Context::cancel() { runner_.job().cancel(); }
void Context::resume() { runner_.job().resume(); }

void Context::read_source(std::span<const int32_t> source) {
  if (!model_->has_encoder()) fail(ErrorCode::kInvalidArgument, "{} has no encoder", model_->name);
  model_->check_prompt(source.size());
  tokens_.clear();
  const Job::Turn turn(runner_.job());
  encode(source);
}

size_t Context::keep_start_of(std::span<const int32_t> tokens) {
  if (!tokens.empty()) tokens = tokens.first(tokens.size() - 1);
  tokens_.erase(std::ranges::mismatch(tokens_, tokens).in1, tokens_.end());
  return tokens_.size();
}

std::span<const float> Context::read(std::span<const int32_t> tokens) {
  const size_t total = tokens_.size() + tokens.size();
  check_length(tokens.empty() ? 0 : total, model_->context);
  for (const int32_t token : tokens) {
    if (token >= 0 && token < model_->vocabulary) continue;
    fail(ErrorCode::kInvalidArgument, "{} has no token {}: its ids are from 0 to {}", model_->name,
         token, model_->vocabulary - 1);
  }
  reserve(static_cast<int64_t>(total));
  std::span<const float> logits;
  while (!tokens.empty()) {
    const std::span<const int32_t> piece = tokens.first(std::min(tokens.size(), kPieceTokens));
    logits = read_piece(piece);
    tokens_.insert(tokens_.end(), piece.begin(), piece.end());
    tokens = tokens.subspan(piece.size());
  }
  return logits;
}

}  // namespace linnet
