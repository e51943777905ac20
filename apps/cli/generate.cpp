#include "base/error.h"
#include "command.h"
#include "language_flags.h"

namespace linnet::cli {
namespace {

class GenerateCommand : public Command {
 public:
  explicit GenerateCommand(bool needs_encoder) : needs_encoder_(needs_encoder) {}

  void declare(Options& options) override {
    const Option prompt = options.add("-p,--prompt", prompt_,
                                      fmt::format("The text to {} (default: standard input)",
                                                  needs_encoder_ ? "encode" : "continue"));
    options.add("-i,--input", file_, "Read the prompt from a file")
        .value_name("FILE")
        .excludes(prompt);
    generation_.declare(options);
    language_.declare(options);
  }

  void run() override {
    GenerationOptions options = generation_.options();
    options.continues_prompt = true;
    TraceReport report(language_.engine);
    const std::string text = prompt_ ? *prompt_ : read_whole_text(file_);
    const std::unique_ptr<Context> context = language_.load()->open();
    if (needs_encoder_ && !context->model().has_encoder()) {
      fail(ErrorCode::kInvalidArgument, "{} has no encoder; use it with `linnet generate`",
           language_.model);
    }
    context->set_trace(report.trace());
    Sampler sampler(generation_.sampling(), language_.engine.seed);
    generation_.generate_and_print(*context, context->model().encode(text), sampler, options);
    report.write();
    report.commit();
  }

 private:
  bool needs_encoder_;
  std::optional<std::string> prompt_;
  std::string file_ = "-";
  GenerationFlags generation_ = {.max_new = 128};
  LanguageFlags language_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<GenerateCommand>(false); }
std::unique_ptr<Command> seq2seq_command() { return std::make_unique<GenerateCommand>(true); }

}  // namespace linnet::cli
