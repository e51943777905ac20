#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "command.h"
#include "language_flags.h"
#include "print.h"

namespace linnet::cli {
namespace {

// Minus the logarithm of the token's probability.
double surprise_at(std::span<const float> logits, int32_t token) {
  if (token >= std::ssize(logits))
    fail(ErrorCode::kModel, "the tokenizer's id {} is past the model's vocabulary", token);
  const float peak = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  return std::log(total) + peak - logits[token];
}

// The sum for each token but the first, given those before it.
double surprise_in(Context& context, std::span<const int32_t> tokens) {
  constexpr size_t kStep = 64;  // each has a row of logits
  const int64_t vocabulary = context.model().vocabulary;
  context.keep_start_of({});
  double sum = 0;
  for (size_t first = 0; first + 1 < tokens.size(); first += kStep) {
    const size_t count = std::min(kStep, tokens.size() - 1 - first);
    const std::span<const float> logits = context.read(tokens.subspan(first, count));
    for (size_t row = 0; row < count; ++row) {
      sum += surprise_at(logits.subspan(row * vocabulary, vocabulary), tokens[first + row + 1]);
    }
  }
  return sum;
}

class PerplexityCommand : public Command {
 public:
  void declare(Options& options) override {
    language_.declare(options);
    options.add("FILE", file_, "The text (default: standard input)");
    options.add("--window", window_, "Start afresh after this many tokens (default: 512)")
        .range(1, 1 << 24);
    options.flag("--json", json_, "Print JSON");
  }

  void run() override {
    TraceReport report(language_.engine);
    const std::string text = read_whole_text(file_);
    const std::shared_ptr<const LanguageModel> model = language_.load(/*all_logits=*/true);
    if (model->has_encoder()) {
      fail(ErrorCode::kInvalidArgument, "{} has an encoder; perplexity is for causal models",
           model->name);
    }
    const std::unique_ptr<Context> context = model->open();
    context->set_trace(report.trace());
    const std::vector<int32_t> tokens = model->encode(text);
    if (tokens.size() < 2) fail(ErrorCode::kInvalidArgument, "the text needs at least two tokens");

    const size_t window = std::min<int64_t>(window_, model->context);
    const size_t scored = tokens.size() - 1;
    double sum = 0;
    for (size_t first = 0; first < scored; first += window) {
      sum += surprise_in(*context,
                         std::span(tokens).subspan(first, std::min(window, scored - first) + 1));
    }
    const double perplexity = std::exp(sum / static_cast<double>(scored));
    if (!std::isfinite(perplexity)) {
      fail(ErrorCode::kRuntime,
           "the logits of {} are not finite, or far too large; its weights may be damaged",
           language_.model);
    }
    report.write();
    if (json_) {
      print_json(Json::object({{"perplexity", perplexity}, {"tokens", scored}}));
    } else {
      print_line(fmt::format("{:.4f} over {} tokens", perplexity, scored));
    }
    report.commit();
  }

 private:
  LanguageFlags language_;
  std::string file_ = "-";
  int window_ = 512;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> perplexity_command() { return std::make_unique<PerplexityCommand>(); }

}  // namespace linnet::cli
