// Texts to vectors, as sentence-transformers makes them. See docs/embeddings.md.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model.h"
#include "tasks/embedding/sentence_modules.h"
#include "tasks/embedding/text_preparer.h"

namespace linnet {

struct EmbeddingOptions {
  ModelOptions engine;
  std::string storage;  // see CheckpointOptions
  // These three add to the model's own settings, or replace them.
  std::optional<std::string> prompt;  // goes before each text
  std::optional<Pooling> pooling;
  bool normalize = false;
};

// Threads may share one, each with an Embedder of its own.
struct EmbeddingModel {
  // `model` is a folder, an ONNX file in or just below one, a LEF file, or a name on the hub.
  static std::shared_ptr<const EmbeddingModel> load(const std::string& model,
                                                    const EmbeddingOptions& options = {});
  // Of a checkpoint's folder, or a packed one.
  static std::shared_ptr<const EmbeddingModel> load(const ModelPath& folder,
                                                    const std::string& name,
                                                    const EmbeddingOptions& options);

  std::string name;  // as it was given
  ModelPath folder;
  TextPreparer preparer;
  SentenceModules modules;
  std::shared_ptr<const Model> network;
  size_t output = 0;       // the network's that has the tokens' states
  int64_t dimensions = 0;  // of each embedding
};

struct Embedding {
  std::vector<float> values;
  int64_t tokens = 0;  // that were read
  bool is_truncated = false;
};

// For one thread at a time.
class Embedder {
 public:
  explicit Embedder(std::shared_ptr<const EmbeddingModel> model)
      : model_(std::move(model)), runner_(model_->network) {}

  const EmbeddingModel& model() const { return *model_; }
  // For its trace and its job. Cancelling that makes embed() throw Cancelled.
  Runner& runner() { return runner_; }

  // One for each text, in order. Many at once are faster. Throws unless they are in UTF-8.
  std::vector<Embedding> embed(std::span<const std::string> texts);
  // The same, for the tokens that the model's preparer has made of each.
  std::vector<Embedding> embed_tokens(std::vector<std::vector<int32_t>> texts);

 private:
  struct Item {
    std::vector<int32_t> tokens;
    Embedding* result = nullptr;
  };

  void run_batch(std::span<const Item> items);

  std::shared_ptr<const EmbeddingModel> model_;
  Runner runner_;
};

}  // namespace linnet
