// Tokenizers, language models and contexts. See linnet/language.h.
#ifndef LINNET_CPP_LANGUAGE_HPP
#define LINNET_CPP_LANGUAGE_HPP

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/extension.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/language.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct LanguageModelOptions : linnet_language_model_options {
  LanguageModelOptions() : linnet_language_model_options LINNET_LANGUAGE_MODEL_OPTIONS_INIT {}
};
struct ContextOptions : linnet_context_options {
  ContextOptions() : linnet_context_options LINNET_CONTEXT_OPTIONS_INIT {}
};
struct GenerationOptions : linnet_generation_options {
  GenerationOptions() : linnet_generation_options LINNET_GENERATION_OPTIONS_INIT {}

  std::vector<std::string> stop_strings;  // if there are any, they take the place of `stops`
};

struct Message {
  std::string role;
  std::string content;
};

// A copy of linnet_generation_info.
struct Generation {
  std::string text;
  std::vector<int32_t> tokens;
  std::vector<int32_t> prompt_tokens;
  size_t reused_token_count = 0;
  double prefill_seconds = 0;
  double decode_seconds = 0;
  linnet_stop_reason stop_reason = LINNET_STOP_END_TOKEN;
};

namespace detail {

// The C API would take a zero byte for the text's end, and drop the rest.
inline const char* whole_text(const std::string& text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw Error(LINNET_ERROR_INVALID_ARGUMENT, "a text holds a zero byte");
}

inline std::vector<const char*> whole_texts(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(whole_text(text));
  return pointers;
}

// The `user` of a callback on the calling thread. It carries an exception across the C function.
template <typename Item>
struct Relay {
  std::function<void(const Item&)> callback;
  std::exception_ptr thrown;

  static linnet_status receive(const Item* item, void* user) noexcept {
    Relay& self = *static_cast<Relay*>(user);
    try {
      self.callback(*item);
      return LINNET_OK;
    } catch (...) {
      self.thrown = std::current_exception();
      return LINNET_CANCELLED;
    }
  }

  void check_call(linnet_status status) const {
    if (thrown) std::rethrow_exception(thrown);
    check(status);
  }
};

}  // namespace detail

class Tokenizer : public Handle<linnet_tokenizer, linnet_tokenizer_destroy> {
 public:
  using Handle::Handle;

  static Tokenizer load(const std::string& name) {
    return Tokenizer(detail::result_of<linnet_tokenizer*>(linnet_tokenizer_load, name.c_str()));
  }

  size_t size() const { return detail::result_of<size_t>(linnet_tokenizer_get_size, get()); }

  std::vector<int32_t> encode(std::string_view text, bool add_special = true) const {
    return Tensor::made_by(linnet_tokenizer_encode, get(), text.data(), text.size(), add_special)
        .to_vector<int32_t>();
  }
  std::string decode(const std::vector<int32_t>& tokens, bool skip_special = true) const {
    return Tensor::made_by(linnet_tokenizer_decode, get(), tokens.data(), tokens.size(),
                           skip_special)
        .to_strings()[0];
  }
};

class LanguageModel
    : public Handle<linnet_language_model, linnet_language_model_destroy>,
      public detail::Extensible<LanguageModel, linnet_language_model_attach,
                                linnet_language_model_detach, linnet_language_model_set_blend,
                                linnet_language_model_list_extensions> {
 public:
  using Handle::Handle;

  static LanguageModel load(const std::string& name, const LanguageModelOptions& options = {}) {
    return LanguageModel(detail::result_of<linnet_language_model*>(linnet_language_model_load,
                                                                   name.c_str(), &options));
  }

  linnet_language_model_info info() const {
    return detail::struct_of<linnet_language_model_info>(linnet_language_model_get_info, get());
  }
  Tokenizer tokenizer() const {
    return Tokenizer(
        detail::result_of<linnet_tokenizer*>(linnet_language_model_get_tokenizer, get()));
  }
};

// A call that is cancelled throws an Error with LINNET_CANCELLED.
class Context : public Handle<linnet_context, linnet_context_destroy> {
 public:
  using Handle::Handle;
  // Gets the text as it is written. What it throws stops the work, and is thrown on.
  using Listener = std::function<void(std::string_view)>;

  explicit Context(const LanguageModel& model, const ContextOptions& options = {})
      : Handle(detail::result_of<linnet_context*>(linnet_context_create, model.get(), &options)) {}

  Generation generate(const std::string& prompt, const GenerationOptions& options = {},
                      const Listener& listener = {}) {
    return write(options, listener, linnet_context_generate, detail::whole_text(prompt));
  }
  Generation generate_from_tokens(const std::vector<int32_t>& prompt,
                                  const GenerationOptions& options = {},
                                  const Listener& listener = {}) {
    return write(options, listener, linnet_context_generate_from_tokens, prompt.data(),
                 prompt.size());
  }
  Generation chat(const std::vector<Message>& messages, const GenerationOptions& options = {},
                  const Listener& listener = {}) {
    std::vector<linnet_message> list;
    list.reserve(messages.size());
    for (const Message& message : messages) {
      list.push_back({sizeof(linnet_message), detail::whole_text(message.role),
                      detail::whole_text(message.content)});
    }
    return write(options, listener, linnet_context_chat, list.data(), list.size());
  }

  void cancel() const { check(linnet_context_cancel(get())); }
  void resume() const { check(linnet_context_resume(get())); }

 private:
  template <typename Function, typename... Prompt>
  Generation write(const GenerationOptions& given, const Listener& listener, Function function,
                   Prompt... prompt) {
    linnet_generation_options options = static_cast<const linnet_generation_options&>(given);
    const std::vector<const char*> stops = detail::whole_texts(given.stop_strings);
    if (!stops.empty()) {
      options.stops = stops.data();
      options.stop_count = stops.size();
    }
    using Relay = detail::Relay<linnet_text_piece>;
    Relay relay = {[&](const linnet_text_piece& piece) { listener({piece.text, piece.bytes}); },
                   nullptr};
    linnet_generation* made = nullptr;
    relay.check_call(
        function(get(), prompt..., &options, listener ? Relay::receive : nullptr, &relay, &made));

    const linnet::Handle<linnet_generation, linnet_generation_destroy> owner(made);
    const auto info = detail::struct_of<linnet_generation_info>(linnet_generation_get_info, made);
    return {{info.text, info.text_bytes},
            {info.tokens, info.tokens + info.token_count},
            {info.prompt_tokens, info.prompt_tokens + info.prompt_token_count},
            info.reused_token_count,
            info.prefill_seconds,
            info.decode_seconds,
            info.stop_reason};
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_LANGUAGE_HPP
