#include "text/tokenizers/pre_tokenizer.h"

#include <string>
#include <utility>

#include "text/tokenizers/byte_level.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/pattern.h"

namespace linnet::tokenizers {
namespace {

using Sink = PreTokenizer::Sink;
using Step = PreTokenizer::Step;

constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* kPunctuation = R"([!-/:-@\[-`{-~\p{P}])";  // ASCII's symbols count too
constexpr const char* kWordsOrSymbols = R"([\w\u200C\u200D]+|[^\w\u200C\u200D\s]+)";

// What becomes of the delimiters.
enum class Behavior : uint8_t {
  kRemoved,
  kIsolated,
  kMergedWithPrevious,
  kMergedWithNext,
  kContiguous,
};
using enum Behavior;

Behavior read_behavior(const JsonField& field) {
  const std::string name = text_or(field, "Isolated");
  if (name == "Removed") return kRemoved;
  if (name == "Isolated") return kIsolated;
  if (name == "MergedWithPrevious") return kMergedWithPrevious;
  if (name == "MergedWithNext") return kMergedWithNext;
  if (name == "Contiguous") return kContiguous;
  fail_unknown("behavior", name);
}

struct Split {
  Pattern pattern;
  Behavior behavior;
  bool is_inverted = false;  // the delimiters are what does not match

  bool joins(bool follows_delimiter, bool is_delimiter) const {
    if (behavior == kMergedWithPrevious) return !follows_delimiter && is_delimiter;
    if (behavior == kMergedWithNext) return follows_delimiter && !is_delimiter;
    return behavior == kContiguous && follows_delimiter == is_delimiter;
  }

  void operator()(Word word, const Sink& sink) const {
    size_t start = 0;
    const auto cut_at = [&](size_t end) {
      if (end > start) sink({word.text.substr(start, end - start), word.is_first && start == 0});
      start = end;
    };
    bool follows_delimiter = false;
    pattern.partition(word.text, [&](Pattern::Range range, bool is_match) {
      const bool is_delimiter = is_match != is_inverted;
      if (!joins(follows_delimiter, is_delimiter)) cut_at(range.start);
      if (is_delimiter && behavior == kRemoved) start = range.end;
      follows_delimiter = is_delimiter;
    });
    cut_at(word.text.size());
  }
};

Split split_at_spaces() { return {Pattern::regex(R"(\s+)"), kRemoved}; }

void add_leading_space(Word word, const Sink& sink) {
  if (word.text.starts_with(' ')) return sink(word);
  sink({' ' + std::string(word.text), word.is_first});
}

void spell_printably(Word word, const Sink& sink) {
  std::string spelling;
  append_printable(word.text, spelling);
  check_text_size(spelling.size());
  sink({spelling, word.is_first});
}

std::vector<Step> read_byte_level(const JsonField& step) {
  std::vector<Step> steps;
  if (flag(step["add_prefix_space"], true)) steps.emplace_back(add_leading_space);
  if (flag(step["use_regex"], true))
    steps.emplace_back(Split{Pattern::regex(kGpt2Words), kIsolated});
  steps.emplace_back(spell_printably);
  return steps;
}

std::vector<Step> read_metaspace(const JsonField& step) {
  const Metaspace settings(step);
  const auto mark_spaces = [settings, space = Pattern::literal(" ")](Word word, const Sink& sink) {
    std::string marked = space.replace(word.text, settings.mark);
    const bool prepends = settings.prepend == Metaspace::Prepend::kAlways ||
                          (settings.prepend == Metaspace::Prepend::kFirst && word.is_first);
    if (prepends && !marked.starts_with(settings.mark)) marked.insert(0, settings.mark);
    sink({marked, word.is_first});
  };
  if (!flag(step["split"], true)) return {mark_spaces};
  return {mark_spaces, Split{Pattern::literal(settings.mark), kMergedWithNext}};
}

std::vector<Step> read_steps(const JsonField& step) {
  const std::string type = step["type"].text();
  if (type == "BertPreTokenizer") {
    return {split_at_spaces(), Split{Pattern::regex(kPunctuation), kIsolated}};
  }
  if (type == "ByteLevel") return read_byte_level(step);
  if (type == "CharDelimiterSplit") {
    return {Split{Pattern::literal(one_character(step["delimiter"])), kRemoved}};
  }
  if (type == "Digits") {
    const bool is_individual = flag(step["individual_digits"], false);
    return {Split{Pattern::regex(R"(\p{N})"), is_individual ? kIsolated : kContiguous}};
  }
  if (type == "Metaspace") return read_metaspace(step);
  if (type == "Punctuation") {
    return {Split{Pattern::regex(kPunctuation), read_behavior(step["behavior"])}};
  }
  if (type == "Split") {
    return {Split{Pattern::read(step["pattern"]), read_behavior(step["behavior"]),
                  flag(step["invert"], false)}};
  }
  if (type == "Whitespace") return {Split{Pattern::regex(kWordsOrSymbols), kRemoved, true}};
  if (type == "WhitespaceSplit") return {split_at_spaces()};
  fail_unknown("pre-tokenizer", type);
}

}  // namespace

PreTokenizer::PreTokenizer(const JsonField& settings) {
  for (const JsonField& field : steps_of(settings, "pretokenizers")) {
    for (Step& step : read_steps(field)) steps_.push_back(std::move(step));
  }
}

void PreTokenizer::split(Word text, const Sink& sink) const {
  Allowance allowance(text.text.size());
  run_from(0, text, sink, allowance);
}

void PreTokenizer::run_from(size_t step, Word word, const Sink& sink, Allowance& allowance) const {
  if (step == steps_.size()) return sink(word);
  if (step + 1 == steps_.size()) return steps_[step](word, sink);
  const auto rest = [&](Word part) {
    allowance.spend(part.text.size());
    run_from(step + 1, part, sink, allowance);
  };
  steps_[step](word, std::cref(rest));  // by reference, so that nothing is allocated
}

}  // namespace linnet::tokenizers
