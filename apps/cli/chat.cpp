#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "command.h"
#include "language_flags.h"
#include "tasks/language/conversation.h"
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
    GenerationOptions options = generation_.options();
    TraceReport report(language_.engine);
    const std::shared_ptr<const LanguageModel> model = language_.load();
    Conversation conversation(ChatFormat(model), system_);
    for (std::string& stop : conversation.format().stops())
      options.stops.push_back(std::move(stop));
    const std::unique_ptr<Context> context = model->open();
    context->set_trace(report.trace());
    Sampler sampler(generation_.sampling(), language_.engine.seed);

    const auto answer = [&](const std::string& message) {
      const std::optional<Conversation::Turn> turn = ask(conversation, message);
      if (!turn) return;
      if (turn->has_forgotten)
        warn("the model's context is full, so it forgets the oldest messages");
      conversation.add_reply(
          generation_.generate_and_print(*context, turn->prompt, sampler, options).text);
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

  // Someone at a terminal may try again after a message that is refused, as a long one is.
  std::optional<Conversation::Turn> ask(Conversation& conversation,
                                        const std::string& message) const {
    try {
      return conversation.ask(message, generation_.max_new);
    } catch (const Error& error) {
      if (prompt_ || isatty(STDIN_FILENO) == 0 || error.code() != ErrorCode::kInvalidArgument)
        throw;
      warn(error.what());
      return std::nullopt;
    }
  }

  std::optional<std::string> prompt_;
  std::optional<std::string> system_;
  GenerationFlags generation_ = {.max_new = 1024};
  LanguageFlags language_;
};

}  // namespace

std::unique_ptr<Command> chat_command() { return std::make_unique<ChatCommand>(); }

}  // namespace linnet::cli
