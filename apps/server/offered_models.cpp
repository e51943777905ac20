#include "server/offered_models.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "formats/blueprint/blueprint.h"
#include "formats/lefx/overlay.h"
#include "formats/onnx/import.h"
#include "hub/language_files.h"
#include "models/checkpoint.h"
#include "ops/registry.h"
#include "server/refusal.h"

namespace linnet::server {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> kKindNames = {"language", "embedding", "transcription"};

// Many clients have one of these built in.
bool is_stock_name(std::string_view name) {
  constexpr std::array<std::string_view, 8> kStarts = {"gpt-3",           "gpt-4",    "gpt-5",
                                                       "chatgpt-",        "davinci-", "babbage-",
                                                       "text-embedding-", "whisper-1"};
  if (name.empty() || name == "default" || name == "linnet") return true;
  return name.find('/') == std::string_view::npos &&
         std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return name.starts_with(start); });
}

// A name on the hub stays. A path gives its folder's name.
std::string name_of(const std::string& given) {
  std::error_code unreadable;
  if (!fs::exists(given, unreadable)) return given;
  fs::path path = fs::absolute(given).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (fs::is_directory(path, unreadable)) return path.filename();
  if (path.stem() != "model" && path.stem() != "config") return path.stem();
  path = path.parent_path();
  return (path.filename() == "onnx" ? path.parent_path() : path).filename();
}

bool gives_logits(const fs::path& onnx) {
  const ImportedModel declared = OnnxSource::from_file(onnx)->declare(standard_ops());
  return std::ranges::count(declared.outputs, "logits", &DeclaredPort::name) > 0;
}

// Whatever is not known to be of another kind is left to the language models' loader, which says
// what is wrong with it.
ModelKind kind_of(const std::string& given) {
  if (blueprint::Files::find(given)) return ModelKind::kLanguage;
  const auto [folder, onnx] = resolve_language_files(given);
  if (const ModelPath packed = open_if_packed(folder); packed.archive()) {
    const Manifest::Task task = Manifest::of(packed).task;
    if (task == Manifest::Task::kTranscription) return ModelKind::kTranscription;
    return task == Manifest::Task::kEmbedding ? ModelKind::kEmbedding : ModelKind::kLanguage;
  }
  std::error_code absent;
  if (fs::exists(folder / "modules.json", absent)) return ModelKind::kEmbedding;
  const std::optional<CheckpointTask> task = checkpoint_task(folder);
  if (task == CheckpointTask::kRecognisesSpeech) return ModelKind::kTranscription;
  const bool is_encoder =
      task ? task == CheckpointTask::kEncodesText : !onnx.empty() && !gives_logits(onnx);
  return is_encoder ? ModelKind::kEmbedding : ModelKind::kLanguage;
}

// Nothing if no extension changes it.
std::optional<ModelPath> extended(const std::string& given, OfferedExtensions& extensions) {
  if (extensions.all().empty() || blueprint::Files::find(given)) return std::nullopt;
  const lefx::Attachments none(given,
                               provider_of(open_if_packed(resolve_language_files(given).folder)));
  auto parts =
      lefx::overlay_without_speech(none.with(extensions.take_for(none, /*is_voice=*/false)));
  return parts != nullptr ? std::optional(folder_of(std::move(parts))) : std::nullopt;
}

OfferedModel load(const std::string& given, const LanguageOptions& options, size_t kept_contexts,
                  OfferedExtensions& extensions) {
  OfferedModel offered = {name_of(given), given, kind_of(given)};
  // `source` is a name, or a folder and a name.
  const auto load_from = [&](const auto&... source) {
    if (offered.kind == ModelKind::kLanguage) {
      offered.language =
          std::make_unique<OfferedLanguage>(LanguageModel::load(source..., options), kept_contexts);
    } else if (offered.kind == ModelKind::kEmbedding) {
      offered.embedding = std::make_unique<OfferedEmbedding>(
          EmbeddingModel::load(source..., {.engine = options.engine, .storage = options.storage}));
    } else {
      offered.transcription = std::make_unique<OfferedTranscription>(
          TranscriptionModel::load(source..., options.engine, options.storage));
    }
  };
  const std::optional<ModelPath> folder = extended(given, extensions);
  folder ? load_from(*folder, given) : load_from(given);
  return offered;
}

}  // namespace

OfferedLanguage::OfferedLanguage(std::shared_ptr<const LanguageModel> loaded, size_t kept_contexts)
    : model(std::move(loaded)), contexts(kept_contexts, [this] { return model->open(); }) {
  try {
    chat.emplace(model);
  } catch (const Error& error) {
    warn(fmt::format("/v1/chat/completions will refuse a model: {}", error.what()));
  }
}

OfferedEmbedding::OfferedEmbedding(std::shared_ptr<const EmbeddingModel> loaded)
    : model(std::move(loaded)), workers(1, [this] { return std::make_unique<Embedder>(model); }) {}

OfferedTranscription::OfferedTranscription(std::shared_ptr<const TranscriptionModel> loaded)
    : model(std::move(loaded)),
      workers(1, [this] { return std::make_unique<Transcriber>(model); }) {}

IdlePool<Context>::Lease OfferedLanguage::context_for(std::span<const int32_t> prompt) {
  return contexts.take([&](IdlePool<Context>::Workers idle) -> size_t {
    if (model->has_encoder()) return 0;  // nothing of a prompt is kept
    size_t best = idle.size();
    size_t most_shared = 0;
    for (size_t index = 0; index < idle.size(); ++index) {
      const std::vector<int32_t>& tokens = idle[index]->tokens();
      const size_t shared = std::ranges::mismatch(tokens, prompt).in1 - tokens.begin();
      // Another conversation shares only the template's opening, and must not wipe this one out.
      const bool goes_on = 2 * shared >= tokens.size() || shared == prompt.size();
      if (!goes_on || shared < most_shared) continue;
      best = index;
      most_shared = shared;
    }
    const bool is_full = idle.size() == contexts.capacity();
    return best == idle.size() && is_full ? 0 : best;
  });
}

OfferedModels::OfferedModels(const std::vector<std::string>& names, const LanguageOptions& options,
                             size_t kept_contexts, OfferedExtensions& extensions) {
  for (const std::string& given : names) {
    if (std::ranges::count(models_, name_of(given), &OfferedModel::name) > 0) {
      fail(ErrorCode::kInvalidArgument, "two models would be called {}; rename or leave out {}",
           name_of(given), given);
    }
    models_.push_back(load(given, options, kept_contexts, extensions));
  }
}

const OfferedModel* OfferedModels::named(std::string_view name) const {
  auto found = std::ranges::find(models_, name, &OfferedModel::name);
  if (found == models_.end()) {
    found = std::ranges::find_if(models_, [&](const OfferedModel& model) {
      return name == model.given || name == model.name.substr(model.name.find('/') + 1);
    });
  }
  return found == models_.end() ? nullptr : &*found;
}

const OfferedModel& OfferedModels::find(const std::string& name, ModelKind kind) const {
  const OfferedModel* chosen = named(name);
  if (chosen != nullptr && chosen->kind == kind) return *chosen;
  std::string list;
  for (const OfferedModel& model : models_) {
    if (model.kind != kind) continue;
    if (chosen == nullptr && is_stock_name(name)) return model;
    list += (list.empty() ? "" : ", ") + model.name;
  }
  const std::string_view wanted = kKindNames[static_cast<size_t>(kind)];
  const std::string mend = list.empty() ? "start it with --model" : "it offers " + list;
  const std::string which = name.empty() ? "" : fmt::format(" '{}'", excerpt(name));
  throw Refusal(chosen == nullptr ? 404 : 400,
                chosen == nullptr ? "model_not_found" : "wrong_kind_of_model",
                fmt::format("this server has no {} model{}; {}", wanted, which, mend), "model");
}

}  // namespace linnet::server
