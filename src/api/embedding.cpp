#include "linnet/embedding.h"

#include <algorithm>
#include <array>
#include <utility>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/languages.h"
#include "api/models.h"
#include "api/schedulers.h"
#include "api/tensors.h"
#include "base/idle_pool.h"
#include "base/log.h"
#include "tasks/embedding/embedder.h"

namespace linnet::api {
namespace {

struct EmbedderObject {
  using Handle = linnet_embedder;
  static constexpr std::string_view kKind = "embedder";

  std::shared_ptr<const EmbeddingModel> model;
  std::shared_ptr<Allocator> allocator;
  IdlePool<Embedder> workers{1, [this] { return std::make_unique<Embedder>(model); }};
};

std::optional<Pooling> pooling_of(linnet_pooling pooling) {
  constexpr std::array<std::optional<Pooling>, 5> kPoolings = {
      std::nullopt, Pooling::kMean, Pooling::kCls, Pooling::kLastToken, Pooling::kMax};
  if (pooling < 0 || pooling >= std::ssize(kPoolings)) {
    fail(ErrorCode::kInvalidArgument, "{} is not a linnet_pooling", static_cast<int>(pooling));
  }
  return kPoolings[pooling];
}

void check_lengths(const TextPreparer& preparer, std::span<const std::string> texts) {
  for (size_t index = 0; index < texts.size(); ++index) {
    const size_t tokens = preparer.encode(texts[index]).size();
    if (std::cmp_less_equal(tokens, preparer.longest())) continue;
    fail(ErrorCode::kInvalidArgument, "text {} has {} tokens, but the model reads at most {}",
         index + 1, tokens, preparer.longest());
  }
}

Tensor joined(const std::vector<Embedding>& embeddings, int64_t dimensions) {
  Tensor rows(DType::kF32, {std::ssize(embeddings), dimensions});
  auto* next = rows.as<float>();
  for (const Embedding& embedding : embeddings)
    next = std::ranges::copy(embedding.values, next).out;
  return rows;
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_embedder_load(const char* name, const linnet_embedder_options* options,
                                   linnet_embedder** embedder) {
  return guarded(__func__, [&] {
    linnet_embedder*& result = result_argument(embedder, "embedder");
    const auto given = read_options(options, linnet_embedder_options LINNET_EMBEDDER_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    EmbeddingOptions loading = {.engine = settings.engine,
                                .storage = storage_of(given.weights),
                                .pooling = pooling_of(given.pooling),
                                .normalize = given.normalize};
    if (given.prompt != nullptr) loading.prompt = given.prompt;
    const AllocatorScope scope(settings.allocator);
    auto object = std::make_shared<EmbedderObject>();
    object->model = EmbeddingModel::load(required(name, "name"), loading);
    object->allocator = settings.allocator;
    result = publish(std::move(object));
  });
}

linnet_status linnet_embedder_destroy(linnet_embedder* embedder) {
  return guarded(__func__, [&] { retire<EmbedderObject>(embedder); });
}

linnet_status linnet_embedder_get_info(const linnet_embedder* embedder,
                                       linnet_embedder_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto model = lookup<EmbedderObject>(embedder)->model;
    result.set({.dimensions = static_cast<size_t>(model->dimensions),
                .longest_text = static_cast<size_t>(model->preparer.longest())});
  });
}

linnet_status linnet_embedder_embed(const linnet_embedder* embedder, const char* const* texts,
                                    size_t count, const linnet_embedding_options* options,
                                    linnet_tensor** vectors) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(vectors, "vectors");
    const auto object = lookup<EmbedderObject>(embedder);
    const EmbeddingModel& model = *object->model;
    const auto given =
        read_options(options, linnet_embedding_options LINNET_EMBEDDING_OPTIONS_INIT);
    std::vector<std::string> copies;
    for (const char* text : array_argument(texts, count, "texts")) {
      copies.emplace_back(text_argument(text, "a text"));
    }
    if (given.refuse_long_texts) check_lengths(model.preparer, copies);

    const AllocatorScope scope(object->allocator);
    const auto worker = object->workers.take();
    worker->runner().job().set_urgency(urgency_of(given.priority, LINNET_FOREVER));
    const std::vector<Embedding> embeddings = worker->embed(copies);
    if (const auto cut = std::ranges::count_if(embeddings, &Embedding::is_truncated); cut > 0) {
      warn(fmt::format("{} of {} texts had to be cut to {} tokens, the model's limit", cut, count,
                       model.preparer.longest()));
    }
    result = new_tensor_handle(joined(embeddings, model.dimensions));
  });
}
