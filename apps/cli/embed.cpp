#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "command.h"
#include "language_flags.h"
#include "print.h"
#include "tasks/embedding/embedder.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

class EmbedCommand : public Command {
 public:
  void declare(Options& options) override {
    language_.declare(options);
    const Option texts =
        options.add("TEXT", texts_, "The texts (default: each line of standard input)")
            .any_number();
    options.add("-i,--input", file_, "Read the texts from a file, one on each line")
        .value_name("FILE")
        .excludes(texts);
    options.add("--prompt", prompt_, "Put this before each text, such as 'query: '");
    options.add("--pooling", pooling_, "Use this in place of the model's own")
        .choices({"mean", "cls", "max", "lasttoken"});
    options.flag("--normalize", normalize_, "Scale each vector to a length of 1");
    options.flag("--json", json_, "Print a JSON list of the vectors");
  }

  void run() override {
    TraceReport report(language_.engine);
    std::optional<InputFile> input;
    if (texts_.empty()) input.emplace(file_);
    const LanguageOptions loading = language_.options();
    EmbeddingOptions options = {loading.engine, loading.storage, prompt_, std::nullopt, normalize_};
    if (pooling_) options.pooling = pooling_named(*pooling_);
    const std::optional<ModelPath> extended = language_.extensions.extended(language_.model);
    Embedder embedder(extended ? EmbeddingModel::load(*extended, language_.model, options)
                               : EmbeddingModel::load(language_.model, options));
    embedder.runner().set_trace(report.trace());

    do {
      if (input) read_lines(*input);
      for (const Embedding& embedding : embedder.embed(texts_)) print_vector(embedding);
    } while (input && !texts_.empty());
    if (json_) print(printed_ == 0 ? "[]\n" : "]\n");
    if (truncated_ > 0) {
      warn(fmt::format("{} of {} texts had to be cut to {} tokens, the model's limit", truncated_,
                       printed_, embedder.model().preparer.longest()));
    }
    report.write();
    report.commit();
  }

 private:
  // Waits for one line, and takes with it those that have already arrived.
  void read_lines(InputFile& input) {
    texts_.clear();
    while (texts_.empty() || input.has_line()) {
      std::optional<std::string> line = input.read_line();
      if (!line) return;
      if (line->size() > InputFile::kMaxLineBytes || !is_utf8(*line)) {
        fail(ErrorCode::kInvalidArgument, "line {} of {} is {}", printed_ + texts_.size() + 1,
             input.name(),
             line->size() > InputFile::kMaxLineBytes ? "over 16 MiB, the limit"
                                                     : "not in UTF-8 or UTF-16");
      }
      if (line->ends_with('\n')) line->pop_back();
      if (line->ends_with('\r')) line->pop_back();
      texts_.push_back(std::move(*line));
    }
  }

  void print_vector(const Embedding& embedding) {
    print(json_ ? fmt::format("{}[{}]", printed_ == 0 ? "[" : ",", fmt::join(embedding.values, ","))
                : fmt::format("{}\n", fmt::join(embedding.values, " ")));
    ++printed_;
    truncated_ += embedding.is_truncated ? 1 : 0;
  }

  LanguageFlags language_;
  std::vector<std::string> texts_;
  std::string file_ = "-";
  std::optional<std::string> prompt_;
  std::optional<std::string> pooling_;
  bool normalize_ = false;
  bool json_ = false;
  size_t printed_ = 0;
  size_t truncated_ = 0;
};

}  // namespace

std::unique_ptr<Command> embed_command() { return std::make_unique<EmbedCommand>(); }

}  // namespace linnet::cli
