#include "tasks/language/generation.h"

#include <algorithm>
#include <chrono>

#include "runtime/scheduler.h"

namespace linnet {
namespace {

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Hands text on up to the first stop string, holding back what may turn out to start one.
class StopFilter {
 public:
  StopFilter(const std::vector<std::string>& stops, std::function<void(std::string_view)> sink)
      : stops_(stops), sink_(std::move(sink)) {}

  bool has_stopped() const { return has_stopped_; }

  void add(std::string_view piece) {
    if (has_stopped_) return;
    held_ += piece;
    size_t end = std::string::npos;
    for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
    has_stopped_ = end != std::string::npos;
    release(has_stopped_ ? end : first_possible_start());
  }

  void finish() {
    if (!has_stopped_) release(held_.size());
  }

 private:
  size_t first_possible_start() const {
    for (size_t start = 0; start < held_.size(); ++start) {
      const auto goes_on = [&](const std::string& stop) {
        return stop.starts_with(std::string_view(held_).substr(start));
      };
      if (std::ranges::any_of(stops_, goes_on)) return start;
    }
    return held_.size();
  }

  void release(size_t bytes) {
    if (bytes > 0) sink_(std::string_view(held_).substr(0, bytes));
    held_.erase(0, bytes);
  }

  const std::vector<std::string>& stops_;
  std::function<void(std::string_view)> sink_;
  std::string held_;
  bool has_stopped_ = false;
};

// Decodes what follows a prompt. Some decoders drop the space that a text starts with.
class Continuation {
 public:
  Continuation(const std::shared_ptr<const Tokenizer>& tokenizer, std::span<const int32_t> prompt)
      : decoder_(tokenizer) {
    const std::string text = tokenizer->decode(prompt);
    unwanted_bytes_ = text.size();
    for (const int32_t token : prompt) push(token);
    // Token ids may end within a character. That belongs to the text which completes it.
    constexpr std::string_view kUnfinished = "\uFFFD";
    std::string_view held = std::string_view(text).substr(text.size() - unwanted_bytes_);
    while (held.ends_with(kUnfinished)) held.remove_suffix(kUnfinished.size());
    unwanted_bytes_ = held.size();
  }

  std::string push(int32_t token) { return after_prompt(decoder_.push(token)); }
  std::string finish() { return after_prompt(decoder_.finish()); }

 private:
  std::string after_prompt(std::string piece) {
    const size_t bytes = std::min(unwanted_bytes_, piece.size());
    unwanted_bytes_ -= bytes;
    return std::move(piece.erase(0, bytes));
  }

  TokenDecoder decoder_;
  size_t unwanted_bytes_ = 0;
};

// Appends to `result`, whose `end` says why it stopped. `take` gets each token that is text, and
// tells whether to go on.
void write_tokens(Context& context, std::span<const int32_t> prompt, Sampler& sampler,
                  const GenerationOptions& options, const std::function<bool(int32_t)>& take,
                  Generation& result) {
  using End = Generation::End;
  const LanguageModel& model = context.model();
  Clock::time_point start = Clock::now();
  const auto choose_after = [&](std::span<const int32_t> tokens) {
    const std::span<const float> logits = context.read(tokens);
    return sampler.choose(logits.last(model.vocabulary), context.tokens());
  };
  if (model.has_encoder()) {
    context.read_source(prompt);
    prompt = model.start_tokens;
  }
  result.reused_tokens = context.keep_start_of(prompt);
  int32_t token = choose_after(prompt.subspan(result.reused_tokens));
  result.prefill_seconds = seconds_since(start);

  start = Clock::now();
  while (options.max_new > 0) {
    result.tokens.push_back(token);
    result.decode_seconds = seconds_since(start);
    if (!options.ignores_end && std::ranges::count(model.end_tokens, token) > 0) {
      result.end = End::kEndToken;
      return;
    }
    if (!take(token) || std::ssize(result.tokens) == options.max_new) return;
    if (std::ssize(context.tokens()) == model.context) {
      result.end = End::kContextFull;
      return;
    }
    if (options.is_cancelled && options.is_cancelled()) throw Cancelled();
    token = choose_after({&result.tokens.back(), 1});
  }
}

}  // namespace

Generation generate(Context& context, std::span<const int32_t> prompt, Sampler& sampler,
                    const GenerationOptions& options,
                    const std::function<void(std::string_view)>& on_text) {
  const LanguageModel& model = context.model();
  model.check_prompt(prompt.size());
  Generation result;
  const bool continues = options.continues_prompt && !model.has_encoder();
  Continuation text(model.tokenizer, continues ? prompt : prompt.first(0));
  StopFilter filter(options.stops, [&](std::string_view piece) {
    result.text += piece;
    on_text(piece);
  });
  const auto take = [&](int32_t token) {
    filter.add(text.push(token));
    return !filter.has_stopped();
  };
  try {
    write_tokens(context, prompt, sampler, options, take, result);
  } catch (const Cancelled&) {
    result.end = Generation::End::kCancelled;
    return result;  // what is held back may be half a character, or the start of a stop string
  }
  filter.add(text.finish());
  filter.finish();
  if (filter.has_stopped()) result.end = Generation::End::kStopString;
  return result;
}

}  // namespace linnet
