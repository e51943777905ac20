// Turns a conversation into the text that a chat model was trained on, as `transformers` does.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/model_path.h"

namespace linnet {

struct ChatMessage {
  std::string role;
  std::string content;
};

// Immutable, so copies are cheap and any number of threads may use one. The prompt holds the
// special tokens that the model wants, such as BOS: tokenize it without adding any.
//
// Errors name the file and the line. A conversation that the template refuses or cannot handle is
// kInvalidArgument, and Jinja outside the subset of docs/chat-templates.md is kNotImplemented.
class ChatTemplate {
 public:
  // From chat_template.jinja, or else tokenizer_config.json. Nothing if the model has no template.
  static std::optional<ChatTemplate> load(const ModelPath& folder);

  // The template in `file`, with the special tokens of the model in `folder`.
  static ChatTemplate load_override(const ModelPath& folder, const ModelPath& file);

  // `add_generation_prompt` ends the text with the opening of the assistant's turn.
  std::string render(std::span<const ChatMessage> messages, bool add_generation_prompt) const;

  // From a JSON list of messages, or an object of variables: `messages`, and any others such as
  // `tools`. `add_generation_prompt` is true unless it is given.
  std::string render_json(std::string_view json) const;

 private:
  class Parts;

  explicit ChatTemplate(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace linnet
