#include <array>

#include "arrays.h"
#include "extensions.h"
#include "linnet/embedding.h"
#include "parts.h"

namespace linnet::python {
namespace {

using ContextHandle = Handle<linnet_context, linnet_context_destroy>;
using Tokens = nb::ndarray<const int32_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

class Tokenizer {
 public:
  explicit Tokenizer(nb::handle given) {
    const char* name = text_of(given, "the model's name");
    call([&] { return linnet_tokenizer_load(name, handle_.out()); });
  }

  nb::object encode(nb::handle given, bool add_special) const {
    const std::string_view text = bytes_of(given, "the text");
    const linnet_tokenizer* tokenizer = handle_.get();
    return array_from([&](linnet_tensor** tokens) {
      return linnet_tokenizer_encode(tokenizer, text.data(), text.size(), add_special, tokens);
    });
  }

  nb::object decode(const Tokens& tokens, bool skip_special) const {
    const linnet_tokenizer* tokenizer = handle_.get();
    return array_from([&](linnet_tensor** text) {
      return linnet_tokenizer_decode(tokenizer, tokens.data(), tokens.size(), skip_special, text);
    });
  }

 private:
  Handle<linnet_tokenizer, linnet_tokenizer_destroy> handle_;
};

linnet_status pass_on_piece(const linnet_text_piece* piece, void* user) {
  return shielded(
      [&] { nb::handle(static_cast<PyObject*>(user))(decoded({piece->text, piece->bytes})); });
}

nb::dict generation_record(const linnet_generation* generation) {
  constexpr std::array kReasons = {"end", "stop", "length", "context"};
  const auto info = struct_of<linnet_generation_info>(linnet_generation_get_info, generation);
  return record("text", decoded({info.text, info.text_bytes}), "tokens",
                list_of(info.tokens, info.token_count), "prompt_tokens",
                list_of(info.prompt_tokens, info.prompt_token_count), "stop_reason",
                kReasons.at(info.stop_reason), "prefill_seconds", info.prefill_seconds,
                "decode_seconds", info.decode_seconds);
}

class LanguageModel {
 public:
  LanguageModel(nb::handle given_name, const nb::tuple& extensions, const nb::dict& given) {
    Options options(given);
    const linnet_model_options model = options.read_model_options();
    const linnet_language_model_options settings = {sizeof settings, &model,
                                                    options.read_weights()};
    options.finish();
    const char* name = text_of(given_name, "the model's name");
    call([&] { return linnet_language_model_load(name, &settings, handle_.out()); });
    attach_all(handle_.get(), linnet_language_model_attach, extensions);
  }

  size_t context_length() const {
    return struct_of<linnet_language_model_info>(linnet_language_model_get_info, handle_.get())
        .context_length;
  }

  // `prompt` is a text, or a tuple of (role, content). `on_text` may be None.
  nb::dict generate(nb::handle prompt, const nb::tuple& given_stops, nb::handle on_text,
                    const nb::dict& given) {
    const std::vector<const char*> stops = texts_of(given_stops, "a stop");
    linnet_generation_options settings = read_settings(given);
    settings.stops = stops.data();
    settings.stop_count = stops.size();
    const bool is_chat = nb::isinstance<nb::tuple>(prompt);
    const char* text = is_chat ? nullptr : text_of(prompt, "the prompt");
    std::vector<linnet_message> messages;
    for (const nb::handle message : is_chat ? nb::borrow<nb::tuple>(prompt) : nb::tuple()) {
      messages.push_back({sizeof(linnet_message), text_of(message[0], "a message's role"),
                          text_of(message[1], "a message's content")});
    }
    const linnet_text_callback callback = on_text.is_none() ? nullptr : pass_on_piece;

    const linnet_language_model* model = handle_.get();
    IdlePool<ContextHandle>::Loan loan(contexts_);
    if (loan.item.get() == nullptr) {
      call([&] { return linnet_context_create(model, nullptr, loan.item.out()); });
    }
    linnet_context* context = loan.item.get();
    Handle<linnet_generation, linnet_generation_destroy> result;
    call([&] {
      return is_chat ? linnet_context_chat(context, messages.data(), messages.size(), &settings,
                                           callback, on_text.ptr(), result.out())
                     : linnet_context_generate(context, text, &settings, callback, on_text.ptr(),
                                               result.out());
    });
    return generation_record(result.get());
  }

 private:
  static linnet_generation_options read_settings(const nb::dict& given) {
    Options options(given);
    linnet_generation_options settings = LINNET_GENERATION_OPTIONS_INIT;
    options.read("max_new_tokens", settings.max_new_tokens);
    options.read("temperature", settings.temperature);
    options.read("top_k", settings.top_k);
    options.read("top_p", settings.top_p);
    options.read("repetition_penalty", settings.repetition_penalty);
    options.read("seed", settings.seed);
    options.read("ignore_eos", settings.ignore_end_tokens);
    options.take("stop");
    options.finish();
    return settings;
  }

  Handle<linnet_language_model, linnet_language_model_destroy> handle_;
  IdlePool<ContextHandle> contexts_;
};

class Embedder {
 public:
  Embedder(nb::handle given_name, const nb::dict& given) {
    Options options(given);
    const linnet_model_options model = options.read_model_options();
    linnet_embedder_options settings = LINNET_EMBEDDER_OPTIONS_INIT;
    settings.model = &model;
    settings.weights = options.read_weights();
    options.read("prompt", settings.prompt);
    options.choose("pooling", settings.pooling, {"mean", "cls", "lasttoken", "max"},
                   LINNET_POOLING_MEAN);
    options.read("normalize", settings.normalize);
    options.finish();
    const char* name = text_of(given_name, "the model's name");
    call([&] { return linnet_embedder_load(name, &settings, handle_.out()); });
  }

  size_t dimensions() const {
    return struct_of<linnet_embedder_info>(linnet_embedder_get_info, handle_.get()).dimensions;
  }

  nb::object embed(const nb::tuple& given_texts, bool truncates) const {
    const std::vector<const char*> texts = texts_of(given_texts, "a text");
    linnet_embedding_options settings = LINNET_EMBEDDING_OPTIONS_INIT;
    settings.refuse_long_texts = !truncates;
    const linnet_embedder* embedder = handle_.get();
    return array_from([&](linnet_tensor** vectors) {
      return linnet_embedder_embed(embedder, texts.data(), texts.size(), &settings, vectors);
    });
  }

 private:
  Handle<linnet_embedder, linnet_embedder_destroy> handle_;
};

}  // namespace

void add_language(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def(nb::init<nb::handle>())
      .def("encode", &Tokenizer::encode, nb::arg().none(), nb::arg())
      .def("decode", &Tokenizer::decode);
  nb::class_<LanguageModel>(module, "LanguageModel")
      .def(nb::init<nb::handle, const nb::tuple&, const nb::dict&>())
      .def("context_length", &LanguageModel::context_length)
      .def("generate", &LanguageModel::generate, nb::arg().none(), nb::arg(), nb::arg().none(),
           nb::arg());
  nb::class_<Embedder>(module, "Embedder")
      .def(nb::init<nb::handle, const nb::dict&>())
      .def("dimensions", &Embedder::dimensions)
      .def("embed", &Embedder::embed);
}

}  // namespace linnet::python
