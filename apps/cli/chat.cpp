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
      messages_.push_back({"user", message});
      Generation reply = generation_.generate_and_print(context, fitting_prompt(context.model()),
                                                        sampler, options);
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

  // The oldest exchanges are forgotten until there is room for a reply.
  std::vector<int32_t> fitting_prompt(const LanguageModel& model) {
    const int64_t room =
        model.sizes.context - std::min<int64_t>(generation_.max_new, model.sizes.context / 4);
    const int oldest = system_ ? 1 : 0;
    for (bool has_forgotten = false;; has_forgotten = true) {
      // The template writes any BOS token itself.
      std::vector<int32_t> tokens =
          model.tokenizer->encode(template_->render(messages_, true), false);
      if (std::ssize(tokens) <= room || std::ssize(messages_) == oldest + 1) return tokens;
      if (!has_forgotten) warn("the model's context is full, so it forgets the oldest messages");
      messages_.erase(messages_.begin() + oldest, messages_.begin() + oldest + 2);
    }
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
