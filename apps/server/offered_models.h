#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/idle_pool.h"
#include "server/offered_extensions.h"
#include "tasks/embedding/embedder.h"
#include "tasks/language/conversation.h"
#include "tasks/transcription/transcriber.h"

namespace linnet::server {

struct OfferedLanguage {
  OfferedLanguage(std::shared_ptr<const LanguageModel> loaded, size_t kept_contexts);

  // The idle context that has read the most of `prompt`, or one that no conversation will miss.
  IdlePool<Context>::Lease context_for(std::span<const int32_t> prompt);

  const std::shared_ptr<const LanguageModel> model;
  std::optional<ChatFormat> chat;  // unless it lacks a template
  IdlePool<Context> contexts;
};

struct OfferedEmbedding {
  explicit OfferedEmbedding(std::shared_ptr<const EmbeddingModel> loaded);

  const std::shared_ptr<const EmbeddingModel> model;
  IdlePool<Embedder> workers;
};

struct OfferedTranscription {
  explicit OfferedTranscription(std::shared_ptr<const TranscriptionModel> loaded);

  const std::shared_ptr<const TranscriptionModel> model;
  IdlePool<Transcriber> workers;
};

enum class ModelKind : uint8_t { kLanguage, kEmbedding, kTranscription };

struct OfferedModel {
  std::string name;   // never a path
  std::string given;  // to --model; no client is shown it
  ModelKind kind = ModelKind::kLanguage;
  // The one of its kind is set.
  std::unique_ptr<OfferedLanguage> language;
  std::unique_ptr<OfferedEmbedding> embedding;
  std::unique_ptr<OfferedTranscription> transcription;
};

// All that a request can name. Finding one opens no file. Thread-safe.
class OfferedModels {
 public:
  // Loads what `--model` takes, and tells the kind of each from its files.
  OfferedModels(const std::vector<std::string>& names, const LanguageOptions& options,
                size_t kept_contexts, OfferedExtensions& extensions);

  const std::vector<OfferedModel>& all() const { return models_; }

  // Null if none has that name.
  const OfferedModel* named(std::string_view name) const;

  // No name, or one of OpenAI's, gives the first of its kind. Throws a Refusal.
  const OfferedModel& find(const std::string& name, ModelKind kind) const;

 private:
  std::vector<OfferedModel> models_;
};

}  // namespace linnet::server
