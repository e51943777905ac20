#include <algorithm>
#include <array>

#include "models/checkpoint.h"
#include "tasks/language/key_value_cache.h"
#include "tasks/language/model_kinds.h"

namespace linnet {
namespace {

class CheckpointContext : public Context {
 public:
  CheckpointContext(std::shared_ptr<const LanguageModel> model,
                    std::shared_ptr<const Model> network, const DecoderSizes& sizes,
                    DType cache_type)
      : Context(std::move(model), std::move(network)),
        cache_(2 * sizes.layers, sizes.key_heads, sizes.head_depth, sizes.context, cache_type) {}

 private:
  void reserve(int64_t positions) override { cache_.reserve(positions, std::ssize(tokens())); }

  std::span<const float> read_piece(std::span<const int32_t> piece) override {
    std::array<int64_t, kPieceTokens> ids{};
    std::ranges::copy(piece, ids.begin());
    const std::array<NamedTensor, 3> inputs = {{
        {"input_ids", {DType::kI64, {1, std::ssize(piece)}, ids.data()}},
        {"cache", cache_.tensor()},
        {"past", cache_.past(std::ssize(tokens()))},
    }};
    return runner().run(inputs)[0].span<float>();
  }

  KeyValueCache cache_;
};

class CausalCheckpoint : public LanguageModel {
 public:
  CausalCheckpoint(const ModelPath& files, const Checkpoint& checkpoint, DType cache_type,
                   const ModelOptions& engine)
      : LanguageModel(files),
        sizes_(checkpoint.sizes),
        cache_type_(cache_type),
        network_(Model::load(checkpoint.source, engine)) {
    vocabulary = sizes_.vocabulary;
    context = sizes_.context;
  }

  std::unique_ptr<Context> open() const override {
    return std::make_unique<CheckpointContext>(shared_from_this(), network_, sizes_, cache_type_);
  }

 private:
  DecoderSizes sizes_;
  DType cache_type_;
  std::shared_ptr<const Model> network_;
};

}  // namespace

std::shared_ptr<LanguageModel> load_causal_checkpoint(const ModelPath& folder,
                                                      const LanguageOptions& options) {
  const CheckpointOptions settings = {.storage = options.storage,
                                      .has_cache = true,
                                      .only_last_logits = !options.all_logits,
                                      .has_compact_weights = has_compact_weights(folder)};
  return std::make_shared<CausalCheckpoint>(folder, Checkpoint::open(folder, settings),
                                            settings.cache_type(), options.engine);
}

}  // namespace linnet
