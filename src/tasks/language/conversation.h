#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/language/language_model.h"
#include "text/chat_template.h"

namespace linnet {

// Turns messages into the prompt for the assistant's reply. Immutable, and cheap to copy.
//
// That is the work of the model's template. A model with an encoder that has none is given the last
// message alone, and a blueprint a transcript of "User:" and "Assistant:" lines.
class ChatFormat {
 public:
  // Throws if any other model has no template.
  explicit ChatFormat(std::shared_ptr<const LanguageModel> model);

  const LanguageModel& model() const { return *model_; }
  // For conversations with tools or other variables. Tokenize its text without special tokens.
  const std::optional<ChatTemplate>& chat_template() const { return template_; }

  std::vector<int32_t> prompt(std::span<const ChatMessage> messages) const;

  // What ends a reply besides the model's end tokens. Add these to GenerationOptions::stops.
  std::vector<std::string> stops() const;

 private:
  std::shared_ptr<const LanguageModel> model_;
  std::optional<ChatTemplate> template_;
};

// The messages of a chat, of which it keeps as many as fit the model's context.
class Conversation {
 public:
  struct Turn {
    std::vector<int32_t> prompt;
    bool has_forgotten = false;  // some of the oldest messages, to make room
  };

  Conversation(ChatFormat format, const std::optional<std::string>& system);

  const ChatFormat& format() const { return format_; }
  const std::vector<ChatMessage>& messages() const { return messages_; }

  // Adds the user's message, in place of one that got no reply. The oldest exchanges, but not the
  // system's message, are forgotten until there is room for `max_new` tokens or a quarter of the
  // context. Throws, and changes nothing, if the message is too long even by itself.
  Turn ask(std::string message, int64_t max_new);

  void add_reply(std::string text);  // once after each ask()

 private:
  ChatFormat format_;
  std::vector<ChatMessage> messages_;
  int64_t lasting_;  // how many of the first messages are never forgotten
};

}  // namespace linnet
