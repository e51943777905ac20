#include "base/error.h"
#include "command.h"
#include "formats/packed_folder.h"
#include "hub/model_folder.h"
#include "lef_summary.h"
#include "print.h"
#include "text/chat_template.h"
#include "text/jinja/budget.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

// Of an input over the limit, enough to show that it is.
std::string read_conversation(InputFile& input) {
  std::string text;
  while (text.size() <= jinja::kMaxTextBytes) {
    const std::optional<std::string> line = input.read_line();
    if (!line) break;
    text += *line;
  }
  return text;
}

class PromptCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "A model's folder, or owner/name on the hub").required();
    options.add("FILE", input_,
                "JSON: a list of messages, or an object of variables (default: standard input)");
    options.add("--template", template_, "A Jinja template to use in place of the model's")
        .value_name("FILE");
    options.flag("--json", json_, "Print JSON");
  }

  void run() override {
    InputFile input(input_);
    const ChatTemplate chat_template = load_template();
    const std::string conversation = read_conversation(input);
    std::string prompt;
    try {
      prompt = chat_template.render_json(conversation);
    } catch (const Error& error) {
      throw error.within(input.name());
    }
    return json_ ? print_json(Json::object({{"prompt", prompt}})) : print(prompt);
  }

 private:
  ChatTemplate load_template() const {
    const std::filesystem::path path = resolve_model_folder(model_, ModelFiles::kTokenizer);
    check_if_packed(path);
    const ModelPath folder = open_if_packed(path);
    if (template_) return ChatTemplate::load_override(folder, std::filesystem::path(*template_));
    const std::optional<ChatTemplate> own = ChatTemplate::load(folder);
    if (!own) {
      fail(ErrorCode::kModel,
           "{} has no chat template; use a model that is tuned for chat, or give --template",
           model_);
    }
    return *own;
  }

  std::string model_;
  std::string input_ = "-";
  std::optional<std::string> template_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> prompt_command() { return std::make_unique<PromptCommand>(); }

}  // namespace linnet::cli
