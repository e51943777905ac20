#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "command.h"
#include "language_flags.h"
#include "text/chat_template.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

class ChatCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("-p,--prompt", prompt_,
                "Answer this alone, in place of each line of standard input");
    options.add("--system", system_, "The system message").value_name("TEXT");
    generation_.declare(options);
    language_.declare(options);
  }

  void run() override {
    const GenerationOptions options = generation_.options();
    TraceReport report(language_.engine);
    const std::filesystem::path folder = language_.folder();
    template_ = ChatTemplate::load(folder);
    if (!template_) {
      fail(ErrorCode::kModel,
           "{} has no chat template; use `linnet generate`, or a model trained for chat",
           language_.model);
    }
    Context context(LanguageModel::load(folder, language_.options()));
    context.runner().set_trace(report.trace());
    Sampler sampler(generation_.sampling(), language_.engine.seed);

    if (system_) messages_.push_back({"system", *system_});
    const auto answer = [&](const std::string& message) {
      const std::vector<int32_t> prompt = add_message(message, context.model());
      if (std::ssize(prompt) > context.model().sizes.context && !prompt_ &&
          isatty(STDIN_FILENO) != 0) {
        warn(fmt::format(
            "that makes {} tokens, but the model's context holds {}; say it more briefly",
            prompt.size(), context.model().sizes.context));
        return;
      }
      Generation reply = generation_.generate_and_print(context, prompt, sampler, options);
      messages_.push_back({"assistant", std::move(reply.text)});
    };
    if (prompt_) {
      answer(*prompt_);
    } else {
      InputFile input("-");
      while (const std::optional<std::string> message = next_message(input)) answer(*message);
    }
    report.write();
    report.commit();
  }

 private:
  static std::optional<std::string> next_message(InputFile& input) {
    while (true) {
      if (isatty(STDIN_FILENO) != 0) std::fputs("> ", stderr);
      std::optional<std::string> line = input.read_line();
      if (!line) return line;
      if (!is_utf8(*line)) fail(ErrorCode::kInvalidArgument, "{} is not in UTF-8", input.name());
      line->erase(line->find_last_not_of(" \t\r\n") + 1);
      if (!line->empty()) return line;
    }
  }

  // Gives the prompt for the reply. The oldest exchanges are forgotten until there is room for
  // that. A message that is too long even by itself changes nothing.
  std::vector<int32_t> add_message(const std::string& message, const LanguageModel& model) {
    const int64_t room =
        model.sizes.context - std::min<int64_t>(generation_.max_new, model.sizes.context / 4);
    const int oldest = system_ ? 1 : 0;
    std::vector<ChatMessage> kept = messages_;
    kept.push_back({"user", message});
    // The template writes any BOS token itself.
    const auto encode = [&] {
      return model.tokenizer->encode(template_->render(kept, true), false);
    };
    std::vector<int32_t> tokens = encode();
    while (std::ssize(tokens) > room && std::ssize(kept) > oldest + 1) {
      kept.erase(kept.begin() + oldest, kept.begin() + oldest + 2);
      tokens = encode();
    }
    if (std::ssize(tokens) > model.sizes.context) return tokens;
    if (kept.size() <= messages_.size())
      warn("the model's context is full, so it forgets the oldest messages");
    messages_ = std::move(kept);
    return tokens;
  }

  std::optional<std::string> prompt_;
  std::optional<std::string> system_;
  GenerationFlags generation_ = {.max_new = 1024};
  LanguageFlags language_;
  std::optional<ChatTemplate> template_;
  std::vector<ChatMessage> messages_;
};

}  // namespace

std::unique_ptr<Command> chat_command() { return std::make_unique<ChatCommand>(); }

}  // namespace linnet::cli
