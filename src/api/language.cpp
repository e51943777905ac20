#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <optional>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/languages.h"
#include "api/models.h"
#include "api/schedulers.h"
#include "api/sole_use.h"
#include "api/tensors.h"
#include "audio/pcm.h"
#include "base/unicode.h"
#include "formats/packed_folder.h"
#include "tasks/language/conversation.h"
#include "tasks/language/generation.h"

namespace linnet::api {

std::string storage_of(linnet_weights weights) {
  constexpr std::array kNames = {"", "f32", "f16", "bf16", "int8", "int4"};
  if (weights < 0 || weights >= std::ssize(kNames)) {
    fail(ErrorCode::kInvalidArgument, "{} is not a linnet_weights", static_cast<int>(weights));
  }
  return kNames[weights];
}

namespace {

using Tokens = std::vector<int32_t>;

struct LoadedLanguage {
  // The template is read now, since its file may be gone or out of reach by the first chat.
  explicit LoadedLanguage(std::shared_ptr<const LanguageModel> loaded) : model(std::move(loaded)) {
    try {
      chat.emplace(model);
    } catch (const Error&) {
      why_no_chat = std::current_exception();
    }
  }

  std::shared_ptr<const LanguageModel> model;
  std::optional<ChatFormat> chat;
  std::exception_ptr why_no_chat;
};

struct LanguageModelObject : Extended<LoadedLanguage> {
  using Handle = linnet_language_model;
  static constexpr std::string_view kKind = "language model";

  LanguageModelObject(const std::shared_ptr<const LanguageModel>& base,
                      const LanguageOptions& options, const std::shared_ptr<Allocator>& from)
      : Extended(std::make_shared<LoadedLanguage>(base), {base->name, provider_of(base->folder)},
                 [=](std::shared_ptr<const lef::Provider> parts) {
                   const AllocatorScope scope(from);
                   LanguageOptions sharing = options;
                   sharing.engine.shares_with = base->open()->decoder();
                   return std::make_shared<LoadedLanguage>(
                       LanguageModel::load(folder_of(std::move(parts)), base->name, sharing));
                 }),
        allocator(from) {}

  std::shared_ptr<Allocator> allocator;
};

struct ContextObject {
  using Handle = linnet_context;
  static constexpr std::string_view kKind = "context";

  // Takes up any change to the model's extensions, after which nothing that was read still holds.
  void follow() {
    std::shared_ptr<const LoadedLanguage> current = parent->current();
    if (current == loaded) return;
    const AllocatorScope scope(allocator);
    std::unique_ptr<Context> other = current->model->open();  // the old one is freed after the lock
    std::swap(loaded, current);
    const std::lock_guard lock(mutex);
    std::swap(context, other);
    if (is_cancelled) context->cancel();
  }

  void set_cancelled(bool value) {
    const std::lock_guard lock(mutex);
    is_cancelled = value;
    value ? context->cancel() : context->resume();
  }

  std::shared_ptr<const LanguageModelObject> parent;
  std::shared_ptr<Allocator> allocator;
  std::mutex mutex;  // for replacing the context, and cancelling it
  bool is_cancelled = false;
  std::atomic<bool> is_busy = false;
  // These belong to the call that has set that.
  std::shared_ptr<const LoadedLanguage> loaded;
  std::unique_ptr<Context> context;
};

struct GenerationObject {
  using Handle = linnet_generation;
  static constexpr std::string_view kKind = "generation";

  Tokens prompt;
  Generation written;
};

int64_t count_of(size_t number) {
  return static_cast<int64_t>(std::min<size_t>(number, INT32_MAX));
}

Sampling sampling_of(const linnet_generation_options& options) {
  check_between("'repetition_penalty'", options.repetition_penalty, 0.01, 100);
  check_between("'temperature'", options.temperature, 0, 100);
  check_between("'top_p'", options.top_p, 0, 1);
  return {options.repetition_penalty, options.temperature, count_of(options.top_k), options.top_p};
}

GenerationOptions limits_of(const linnet_generation_options& options) {
  GenerationOptions limits = {.max_new = count_of(options.max_new_tokens),
                              .ignores_end = options.ignore_end_tokens,
                              .continues_prompt = true};
  for (const char* stop : array_argument(options.stops, options.stop_count, "stops")) {
    const std::string_view text = text_argument(stop, "a stop string");
    if (text.empty() || !is_utf8(text)) {
      fail(ErrorCode::kInvalidArgument, "a stop string needs some text, in UTF-8");
    }
    limits.stops.emplace_back(text);
  }
  return limits;
}

// The caller's struct, and so the step from one to the next, may be older or newer than ours.
std::vector<ChatMessage> messages_of(const linnet_message* first, size_t count) {
  check_array(first, count, sizeof *first, "messages");
  std::vector<ChatMessage> messages;
  for (size_t index = 0; index < count; ++index) {
    const auto* given = reinterpret_cast<const linnet_message*>(
        reinterpret_cast<const char*>(first) + index * first->struct_size);
    if (given->struct_size != first->struct_size) {
      fail(ErrorCode::kInvalidArgument, "the messages differ in their struct_size");
    }
    const auto message = read_options(given, linnet_message LINNET_MESSAGE_INIT, "messages");
    messages.push_back({required(message.role, "a message's role"),
                        required(message.content, "a message's content")});
  }
  return messages;
}

// One call that writes text. It keeps the context, whose handle a callback may destroy.
class WritingCall {
 public:
  WritingCall(linnet_context* context, const linnet_generation_options* given)
      : object_(lookup<ContextObject>(context)),
        use_(object_->is_busy, "the context is busy with another call; give each thread its own"),
        options_(read_options(given, linnet_generation_options LINNET_GENERATION_OPTIONS_INIT)),
        limits_(limits_of(options_)) {
    object_->follow();
  }

  const LanguageModel& model() const { return *object_->loaded->model; }

  Tokens prompt_of(std::span<const ChatMessage> messages) {
    const std::optional<ChatFormat>& format = object_->loaded->chat;
    if (!format) std::rethrow_exception(object_->loaded->why_no_chat);
    limits_.continues_prompt = false;
    for (std::string& stop : format->stops()) limits_.stops.push_back(std::move(stop));
    return format->prompt(messages);
  }

  linnet_generation* write(Tokens prompt, linnet_text_callback callback, void* user) const {
    Context& context = *object_->context;
    Sampler sampler(sampling_of(options_), options_.seed);
    context.runner().job().set_urgency(urgency_of(options_.priority, LINNET_FOREVER));
    const auto tell = [&](std::string_view piece) {
      if (callback == nullptr) return;
      const std::string text(piece);
      const linnet_text_piece shown = {sizeof shown, text.c_str(), text.size()};
      const AllocatorScope callers(nullptr);
      call_back("the callback", callback, &shown, user);
    };
    const AllocatorScope scope(object_->allocator);
    Generation written = generate(context, prompt, sampler, limits_, tell);
    if (written.end == Generation::End::kCancelled) throw Cancelled();
    return publish(std::make_shared<GenerationObject>(
        GenerationObject{std::move(prompt), std::move(written)}));
  }

 private:
  std::shared_ptr<ContextObject> object_;
  SoleUse use_;
  linnet_generation_options options_;
  GenerationOptions limits_;
};

linnet_stop_reason reason_of(Generation::End end) {
  switch (end) {
    case Generation::End::kStopString:
      return LINNET_STOP_STRING;
    case Generation::End::kMaxNew:
      return LINNET_STOP_MAX_NEW_TOKENS;
    case Generation::End::kContextFull:
      return LINNET_STOP_CONTEXT_FULL;
    default:
      return LINNET_STOP_END_TOKEN;
  }
}

}  // namespace

std::shared_ptr<Extensible> extensible_of(const linnet_language_model* model) {
  return lookup<LanguageModelObject>(model, "model");
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_language_model_load(const char* name,
                                         const linnet_language_model_options* options,
                                         linnet_language_model** model) {
  return guarded(__func__, [&] {
    linnet_language_model*& result = result_argument(model, "model");
    const auto given =
        read_options(options, linnet_language_model_options LINNET_LANGUAGE_MODEL_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    const LanguageOptions loading = {settings.engine, storage_of(given.weights)};
    const AllocatorScope scope(settings.allocator);
    result = publish(std::make_shared<LanguageModelObject>(
        LanguageModel::load(required(name, "name"), loading), loading, settings.allocator));
  });
}

linnet_status linnet_language_model_destroy(linnet_language_model* model) {
  return guarded(__func__, [&] { retire<LanguageModelObject>(model); });
}

linnet_status linnet_language_model_get_info(const linnet_language_model* model,
                                             linnet_language_model_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto object = lookup<LanguageModelObject>(model, "model")->current();
    const auto& loaded = object->model;
    result.set({.vocabulary = static_cast<size_t>(loaded->vocabulary),
                .context_length = static_cast<size_t>(loaded->context),
                .longest_prompt = static_cast<size_t>(loaded->longest_prompt()),
                .has_encoder = loaded->has_encoder(),
                .can_chat = object->chat.has_value()});
  });
}

linnet_status linnet_language_model_get_tokenizer(const linnet_language_model* model,
                                                  linnet_tokenizer** tokenizer) {
  return guarded(__func__, [&] {
    linnet_tokenizer*& result = result_argument(tokenizer, "tokenizer");
    result =
        publish_tokenizer(lookup<LanguageModelObject>(model, "model")->current()->model->tokenizer);
  });
}

linnet_status linnet_context_create(const linnet_language_model* model,
                                    const linnet_context_options* options,
                                    linnet_context** context) {
  return guarded(__func__, [&] {
    linnet_context*& result = result_argument(context, "context");
    const auto parent = lookup<LanguageModelObject>(model, "model");
    const auto given = read_options(options, linnet_context_options LINNET_CONTEXT_OPTIONS_INIT);
    auto object = std::make_shared<ContextObject>();
    object->parent = parent;
    object->allocator =
        given.allocator != nullptr ? allocator_of(given.allocator) : parent->allocator;
    object->follow();
    result = publish(std::move(object));
  });
}

linnet_status linnet_context_destroy(linnet_context* context) {
  return guarded(__func__, [&] { retire<ContextObject>(context); });
}

linnet_status linnet_context_cancel(linnet_context* context) {
  return guarded(__func__, [&] { lookup<ContextObject>(context)->set_cancelled(true); });
}

linnet_status linnet_context_resume(linnet_context* context) {
  return guarded(__func__, [&] { lookup<ContextObject>(context)->set_cancelled(false); });
}

linnet_status linnet_context_generate(linnet_context* context, const char* prompt,
                                      const linnet_generation_options* options,
                                      linnet_text_callback callback, void* user,
                                      linnet_generation** generation) {
  return guarded(__func__, [&] {
    linnet_generation*& result = result_argument(generation, "generation");
    const WritingCall call(context, options);
    result = call.write(call.model().encode(text_argument(prompt, "prompt")), callback, user);
  });
}

linnet_status linnet_context_generate_from_tokens(linnet_context* context, const int32_t* tokens,
                                                  size_t count,
                                                  const linnet_generation_options* options,
                                                  linnet_text_callback callback, void* user,
                                                  linnet_generation** generation) {
  return guarded(__func__, [&] {
    linnet_generation*& result = result_argument(generation, "generation");
    const WritingCall call(context, options);
    const std::span prompt = array_argument(tokens, count, "tokens");
    call.model().check_prompt(count);
    for (const int32_t token : prompt) {
      if (token >= 0 && token < call.model().vocabulary) continue;
      fail(ErrorCode::kInvalidArgument, "'tokens' holds {}, but the model's ids are from 0 to {}",
           token, call.model().vocabulary - 1);
    }
    result = call.write({prompt.begin(), prompt.end()}, callback, user);
  });
}

linnet_status linnet_context_chat(linnet_context* context, const linnet_message* messages,
                                  size_t count, const linnet_generation_options* options,
                                  linnet_text_callback callback, void* user,
                                  linnet_generation** generation) {
  return guarded(__func__, [&] {
    linnet_generation*& result = result_argument(generation, "generation");
    WritingCall call(context, options);
    result = call.write(call.prompt_of(messages_of(messages, count)), callback, user);
  });
}

linnet_status linnet_generation_get_info(const linnet_generation* generation,
                                         linnet_generation_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto object = lookup<GenerationObject>(generation);
    const Generation& written = object->written;
    result.set({.text = written.text.c_str(),
                .text_bytes = written.text.size(),
                .tokens = written.tokens.data(),
                .token_count = written.tokens.size(),
                .prompt_tokens = object->prompt.data(),
                .prompt_token_count = object->prompt.size(),
                .reused_token_count = written.reused_tokens,
                .prefill_seconds = written.prefill_seconds,
                .decode_seconds = written.decode_seconds,
                .stop_reason = reason_of(written.end)});
  });
}

linnet_status linnet_generation_destroy(linnet_generation* generation) {
  return guarded(__func__, [&] { retire<GenerationObject>(generation); });
}
