#include "command.h"
#include "language_flags.h"

namespace linnet::cli {
namespace {

class GenerateCommand : public Command {
 public:
  void declare(Options& options) override {
    const Option prompt =
        options.add("-p,--prompt", prompt_, "The text to continue (default: standard input)");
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
    context->set_trace(report.trace());
    Sampler sampler(generation_.sampling(), language_.engine.seed);
    generation_.generate_and_print(*context, context->model().encode(text), sampler, options);
    report.write();
    report.commit();
  }

 private:
  std::optional<std::string> prompt_;
  std::string file_ = "-";
  GenerationFlags generation_ = {.max_new = 128};
  LanguageFlags language_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<GenerateCommand>(); }

}  // namespace linnet::cli
