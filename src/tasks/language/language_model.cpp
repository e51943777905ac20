#include "tasks/language/language_model.h"

#include <algorithm>
#include <array>

#include "base/json_field.h"
#include "base/range.h"
#include "base/strided.h"

namespace linnet {
namespace {

constexpr size_t kCapacityAxis = 2;

std::vector<int32_t> end_tokens_in(const JsonField& config) {
  const JsonField field = config["eos_token_id"];
  if (field.is_number()) return {static_cast<int32_t>(field.integer(-1, INT32_MAX))};
  std::vector<int32_t> tokens;
  for (const JsonField& token : field.elements())
    tokens.push_back(static_cast<int32_t>(token.integer(0, INT32_MAX)));
  return tokens;
}

std::vector<int32_t> read_end_tokens(const std::filesystem::path& folder) {
  for (const char* name : {"generation_config.json", "config.json"}) {
    std::error_code absent;
    if (!std::filesystem::exists(folder / name, absent)) continue;
    std::vector<int32_t> tokens = read_json_file(folder / name, end_tokens_in);
    if (!tokens.empty()) return tokens;
  }
  return {};
}

}  // namespace

std::shared_ptr<const LanguageModel> LanguageModel::load(const std::filesystem::path& folder,
                                                         const LanguageOptions& options) {
  const Checkpoint checkpoint = Checkpoint::open(
      folder,
      {.storage = options.storage, .has_cache = true, .only_last_logits = !options.all_logits});
  return std::make_shared<const LanguageModel>(
      LanguageModel{Tokenizer::load(folder), read_end_tokens(folder), checkpoint.sizes,
                    Model::load(checkpoint.source, options.engine)});
}

Context::Context(std::shared_ptr<const LanguageModel> model)
    : model_(std::move(model)), runner_(model_->network) {}

size_t Context::keep_start_of(std::span<const int32_t> tokens) {
  if (!tokens.empty()) tokens = tokens.first(tokens.size() - 1);
  tokens_.erase(std::ranges::mismatch(tokens_, tokens).in1, tokens_.end());
  return tokens_.size();
}

// Growing by half keeps the copying to a few positions for each token.
void Context::make_room(int64_t positions) {
  if (cache_.data != nullptr && positions <= cache_.shape[kCapacityAxis]) return;
  const DecoderSizes& sizes = model_->sizes;
  const int64_t capacity = std::min(round_up(positions + positions / 2, 64), sizes.context);
  Tensor larger(DType::kF32, {2 * sizes.layers, sizes.key_heads, capacity, sizes.head_depth});
  if (!tokens_.empty()) {
    Shape filled = cache_.shape;
    filled[kCapacityAxis] = std::ssize(tokens_);
    copy_strided(sizeof(float), filled, cache_.data, cache_.shape.strides(), larger.data,
                 larger.shape.strides());
  }
  cache_ = std::move(larger);
}

std::span<const float> Context::read(std::span<const int32_t> tokens) {
  const int64_t total = std::ssize(tokens_) + std::ssize(tokens);
  if (tokens.empty())
    fail(ErrorCode::kInvalidArgument, "the prompt has no tokens; give it some text");
  if (total > model_->sizes.context) {
    fail(ErrorCode::kInvalidArgument,
         "the prompt has {} tokens, but the model's context holds {}; shorten it", total,
         model_->sizes.context);
  }
  make_room(total);
  for (; tokens.size() > kPieceTokens; tokens = tokens.subspan(kPieceTokens))
    read_piece(tokens.first(kPieceTokens));
  return read_piece(tokens);
}

std::span<const float> Context::read_piece(std::span<const int32_t> tokens) {
  std::array<int64_t, kPieceTokens> ids{};
  std::ranges::copy(tokens, ids.begin());
  const std::array<NamedTensor, 3> inputs = {{
      {"input_ids", {DType::kI64, {1, std::ssize(tokens)}, ids.data()}},
      {"cache", cache_},
      {"past", {DType::kF32, {std::ssize(tokens_), 0}, cache_.data}},
  }};
  const std::span<const float> logits = runner_.run(inputs)[0].span<float>();
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  return logits;
}

}  // namespace linnet
