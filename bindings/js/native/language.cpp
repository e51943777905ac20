#include <memory>
#include <string_view>
#include <vector>

#include "bindings/js/native/request.h"
#include "linnet/cpp/language.hpp"

namespace linnet::web {
namespace {

val list_of(const std::vector<int32_t>& tokens) {
  val list = val::array();
  for (size_t index = 0; index < tokens.size(); ++index) list.set(index, tokens[index]);
  return list;
}

std::vector<Message> messages_of(const val& list) {
  std::vector<Message> messages;
  for (size_t index = 0; index < list["length"].as<size_t>(); ++index) {
    messages.push_back(
        {list[index]["role"].as<std::string>(), list[index]["content"].as<std::string>()});
  }
  return messages;
}

val generate(Context& context, const Options& call) {
  GenerationOptions options;
  call.read("maxNewTokens", options.max_new_tokens);
  call.read("repetitionPenalty", options.repetition_penalty);
  call.read("temperature", options.temperature);
  call.read("topK", options.top_k);
  call.read("topP", options.top_p);
  call.read("seed", options.seed);
  options.ignore_end_tokens = call["ignoreEndTokens"].isTrue();
  options.stop_strings = emscripten::vecFromJSArray<std::string>(call["stops"]);

  const auto listener = [&](std::string_view text) { emit(call, val(std::string(text))); };
  const Generation written = call["prompt"].isString()
                                 ? context.generate(call.text("prompt"), options, listener)
                                 : context.chat(messages_of(call["prompt"]), options, listener);
  val result = val::object();
  result.set("text", written.text);
  result.set("tokens", list_of(written.tokens));
  result.set("promptTokens", list_of(written.prompt_tokens));
  result.set("prefillMs", 1000 * written.prefill_seconds);
  result.set("decodeMs", 1000 * written.decode_seconds);
  result.set("stopCode", static_cast<int>(written.stop_reason));
  return result;
}

}  // namespace

Loaded load_language_model(const std::string& path, const ModelOptions& model, Options& options) {
  LanguageModelOptions settings;
  settings.model = &model;
  settings.weights = static_cast<linnet_weights>(options["weightsCode"].as<int>());
  const LanguageModel language = LanguageModel::load(path, settings);

  Loaded loaded = {[context = std::make_shared<Context>(language)](Options& call) {
    return generate(*context, call);
  }};
  loaded.facts.set("contextLength", language.info().context_length);
  loaded.facts.set("canChat", language.info().can_chat);
  return loaded;
}

}  // namespace linnet::web
