#include "text/chat_template.h"

#include "base/json_field.h"
#include "base/unicode.h"
#include "text/jinja/json.h"
#include "text/jinja/template.h"
#include "text/jinja/value.h"

namespace linnet {
namespace {

using jinja::Dict;
using jinja::Type;
using jinja::Value;

constexpr const char* kConfigFile = "tokenizer_config.json";

struct Source {
  std::string name;  // for errors
  std::string text;
};

// A model may have a second template, for conversations with tools.
struct Sources {
  std::optional<Source> plain;
  std::optional<Source> with_tools;
};

Source read_source(const ModelPath& file) {
  const FileContent content = file.read();
  // Enough to show that it is over the limit.
  return {file.string(), std::string(content.text().substr(0, jinja::kMaxTemplateBytes + 1))};
}

Sources sources_in_config(const JsonField& field, const std::string& name) {
  if (field.is_text()) return {Source{name, field.text()}};
  if (field.present() && !field.is_list()) field.reject("a string or a list of named templates");
  Sources sources;
  for (const JsonField& entry : field.elements()) {
    const std::string use = entry["name"].text();
    const Source source = {fmt::format("{} '{}'", name, use), entry["template"].text()};
    if (use == "default") sources.plain = source;
    if (use == "tool_use") sources.with_tools = source;
  }
  if (field.present() && !sources.plain) field.reject("a list with a template named 'default'");
  return sources;
}

Sources find_sources(const ModelPath& folder) {
  if (const ModelPath file = folder / "chat_template.jinja"; file.exists()) {
    const ModelPath second = folder / "additional_chat_templates/tool_use.jinja";
    return {read_source(file), second.exists() ? std::optional(read_source(second)) : std::nullopt};
  }
  const ModelPath config = folder / kConfigFile;
  if (!config.exists()) return {};
  return read_json_file(config, [&](const JsonField& root) {
    return sources_in_config(root["chat_template"], config.string() + ": chat_template");
  });
}

void add_tokens(const JsonField& fields, bool overwrites, Dict& tokens) {
  for (const std::string& key : fields.keys()) {
    const JsonField field = fields[key];
    if (key == "extra_special_tokens" && field.is_object()) add_tokens(field, overwrites, tokens);
    // Some such keys are switches, as add_bos_token is.
    if (!key.ends_with("_token") || !(field.is_text() || field.is_object())) continue;
    const Value name = Value::string(key);
    if (!overwrites && tokens.find(name) != nullptr) continue;
    tokens.set(name, Value::string((field.is_text() ? field : field["content"]).text()));
  }
}

Dict read_special_tokens(const ModelPath& folder) {
  Dict tokens;
  bool is_legacy = true;  // then `transformers` trusts the map over the config
  if (const ModelPath config = folder / kConfigFile; config.exists()) {
    read_json_file(config, [&](const JsonField& root) {
      add_tokens(root, /*overwrites=*/true, tokens);
      is_legacy = !root["added_tokens_decoder"].present();
    });
  }
  if (const ModelPath map = folder / "special_tokens_map.json"; map.exists()) {
    read_json_file(map, [&](const JsonField& root) { add_tokens(root, is_legacy, tokens); });
  }
  return tokens;
}

// As `transformers` hands it over: without nulls, and with any reasoning under both usual names.
Value normalize_message(const Value& message) {
  if (!message.is(Type::kDict)) {
    fail(ErrorCode::kInvalidArgument, "a message must be an object with a role, not {}",
         message.type_name());
  }
  Value reasoning;
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    const Value* found = message.as_dict().find(Value::string(name));
    if (found != nullptr && reasoning.is(Type::kNone)) reasoning = *found;
  }
  Dict fields;
  const auto put = [&](const Value& key, const Value& value) {
    if (!value.is(Type::kNone)) fields.set(key, value);
  };
  put(Value::string("thinking"), reasoning);
  for (const auto& [key, value] : message.as_dict().entries()) put(key, value);
  put(Value::string("reasoning_content"), reasoning);
  return Value::dict(std::move(fields));
}

Value normalize_messages(const Value* given) {
  if (given == nullptr || !given->is(Type::kList) || !given->is_true()) {
    fail(ErrorCode::kInvalidArgument,
         "a conversation must be a list of one or more messages, or an object with that as "
         "'messages'");
  }
  jinja::Values messages;
  for (const Value& message : given->items()) messages.push_back(normalize_message(message));
  return Value::list(std::move(messages));
}

template <typename Action>
auto naming(const Source& source, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(source.name);
  }
}

}  // namespace

class ChatTemplate::Parts {
 public:
  Parts(Sources sources, const ModelPath& folder)
      : sources_(std::move(sources)),
        plain_(naming(*sources_.plain, [&] { return jinja::Template(sources_.plain->text); })),
        defaults_(read_special_tokens(folder)) {
    defaults_.set(Value::string("tools"), Value());
    defaults_.set(Value::string("documents"), Value());
    defaults_.set(Value::string("add_generation_prompt"), Value::boolean(true));
  }

  std::string render(const Dict& given) const {
    Dict variables = defaults_;
    for (const auto& [name, value] : given.entries()) variables.set(name, value);
    const Value messages = Value::string("messages");
    variables.set(messages, normalize_messages(given.find(messages)));

    if (sources_.with_tools && !variables.find(Value::string("tools"))->is(Type::kNone)) {
      // Parsed only now, so that a fault in it does not stop plain conversations.
      const Source& source = *sources_.with_tools;
      return naming(source, [&] { return jinja::Template(source.text).render(variables); });
    }
    return naming(*sources_.plain, [&] { return plain_.render(variables); });
  }

 private:
  Sources sources_;
  jinja::Template plain_;
  Dict defaults_;
};

std::optional<ChatTemplate> ChatTemplate::load(const ModelPath& folder) {
  Sources sources = find_sources(folder);
  if (!sources.plain) return std::nullopt;
  return ChatTemplate(std::make_shared<const Parts>(std::move(sources), folder));
}

ChatTemplate ChatTemplate::load_override(const ModelPath& folder, const ModelPath& file) {
  return ChatTemplate(std::make_shared<const Parts>(Sources{read_source(file)}, folder));
}

std::string ChatTemplate::render(std::span<const ChatMessage> messages,
                                 bool add_generation_prompt) const {
  jinja::Values list;
  for (const ChatMessage& message : messages) {
    if (!is_utf8(message.role) || !is_utf8(message.content)) {
      fail(ErrorCode::kInvalidArgument, "message {} is not in UTF-8", list.size() + 1);
    }
    Dict fields;
    fields.set(Value::string("role"), Value::string(message.role));
    fields.set(Value::string("content"), Value::string(message.content));
    list.push_back(Value::dict(std::move(fields)));
  }
  Dict variables;
  variables.set(Value::string("messages"), Value::list(std::move(list)));
  variables.set(Value::string("add_generation_prompt"), Value::boolean(add_generation_prompt));
  return parts_->render(variables);
}

std::string ChatTemplate::render_json(std::string_view json) const {
  const Value root = jinja::read_json(json);
  if (root.is(Type::kDict)) return parts_->render(root.as_dict());
  Dict variables;
  variables.set(Value::string("messages"), root);
  return parts_->render(variables);
}

}  // namespace linnet
