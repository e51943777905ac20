#include "tasks/language/conversation.h"

#include <algorithm>

#include "base/error.h"

namespace linnet {
namespace {

constexpr std::string_view kUserLabel = "User:";
constexpr std::string_view kAssistantLabel = "Assistant:";

std::string transcript_of(std::span<const ChatMessage> messages) {
  std::string text;
  for (const ChatMessage& message : messages) {
    if (message.role == "user" || message.role == "assistant") {
      text += message.role == "user" ? kUserLabel : kAssistantLabel;
      // A reply comes with the space that the model wrote after the label.
      if (!message.content.starts_with(' ')) text += ' ';
    }
    text += message.content + '\n';
  }
  return text.append(kAssistantLabel);
}

}  // namespace

ChatFormat::ChatFormat(std::shared_ptr<const LanguageModel> model)
    : model_(std::move(model)), template_(ChatTemplate::load(model_->folder)) {
  if (template_ || model_->has_encoder() || !model_->may_have_template) return;
  fail(ErrorCode::kModel,
       "{} has no chat template; use `linnet generate`, or a model trained for chat", model_->name);
}

std::vector<int32_t> ChatFormat::prompt(std::span<const ChatMessage> messages) const {
  if (messages.empty()) fail(ErrorCode::kInvalidArgument, "a conversation needs a message");
  // The template writes any BOS token itself.
  if (template_) return model_->tokenizer->encode(template_->render(messages, true), false);
  if (!model_->has_encoder()) return model_->encode(transcript_of(messages));
  const bool has_system = messages.size() > 1 && messages.front().role == "system";
  return model_->encode((has_system ? messages.front().content + '\n' : "") +
                        messages.back().content);
}

std::vector<std::string> ChatFormat::stops() const {
  if (template_ || model_->has_encoder()) return {};
  return {fmt::format("\n{}", kUserLabel), fmt::format("\n{}", kAssistantLabel), "<|endoftext|>"};
}

Conversation::Conversation(ChatFormat format, const std::optional<std::string>& system)
    : format_(std::move(format)), lasting_(system ? 1 : 0) {
  if (system) messages_.push_back({"system", *system});
}

Conversation::Turn Conversation::ask(std::string message, int64_t max_new) {
  const LanguageModel& model = format_.model();
  const int64_t for_reply = model.has_encoder() ? 0 : std::min(max_new, model.context / 4);
  std::vector<ChatMessage> kept = messages_;
  if (!kept.empty() && kept.back().role == "user") kept.pop_back();
  kept.push_back({"user", std::move(message)});

  Turn turn = {format_.prompt(kept)};
  while (std::ssize(turn.prompt) > model.longest_prompt() - for_reply &&
         std::ssize(kept) > lasting_ + 1) {
    kept.erase(kept.begin() + lasting_, kept.begin() + lasting_ + 2);
    turn = {format_.prompt(kept), true};
  }
  model.check_prompt(turn.prompt.size());
  messages_ = std::move(kept);
  return turn;
}

void Conversation::add_reply(std::string text) {
  messages_.push_back({"assistant", std::move(text)});
}

}  // namespace linnet
