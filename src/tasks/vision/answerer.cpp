#include "tasks/vision/answerer.h"

#include <algorithm>

#include "base/convert.h"
#include "base/unicode.h"
#include "tasks/common/scores.h"

namespace linnet::vision {
namespace {

// The first three are those of transformers' pipeline.
constexpr int64_t kWindowTokens = 384;
constexpr size_t kOverlapTokens = 128;
constexpr size_t kAnswerTokens = 15;
constexpr float kLeastConfidence = 0.1F;

// A token of the page, and the letters of the word or the sign that it is part of.
struct Token {
  int32_t id = 0;
  size_t begin = 0;
  size_t end = 0;
};

std::string text_of(std::span<const Letter> letters, size_t begin, size_t end) {
  std::u32string text = begin > 0 && is_space(letters[begin - 1].character) ? U" " : U"";
  for (const Letter& letter : letters.subspan(begin, end - begin)) text += letter.character;
  return to_utf8(text);
}

// An answer may end at a sign, if the tokenizer cuts there too.
std::vector<Token> tokens_of_word(const Tokenizer& tokenizer, std::span<const Letter> letters,
                                  size_t begin, size_t end) {
  const auto joins = [&](size_t index) {
    const char32_t c = letters[index].character;
    return is_letter_or_digit(c) && !is_caseless_letter(c);
  };
  std::vector<Token> tokens;
  for (size_t from = begin, to = begin + 1; from < end; from = to++) {
    while (to < end && joins(from) && joins(to)) ++to;
    for (const int32_t id : tokenizer.encode(text_of(letters, from, to), false)) {
      tokens.push_back({id, from, to});
    }
  }
  const std::vector<int32_t> ids = tokenizer.encode(text_of(letters, begin, end), false);
  if (std::ranges::equal(ids, tokens, {}, {}, &Token::id)) return tokens;
  tokens.clear();
  for (const int32_t id : ids) tokens.push_back({id, begin, end});
  return tokens;
}

std::vector<Token> tokens_of(const Tokenizer& tokenizer, std::span<const Letter> letters) {
  std::vector<Token> tokens;
  for (size_t begin = 0, end = 0; begin < letters.size(); begin = ++end) {
    while (end < letters.size() && !is_space(letters[end].character)) ++end;
    if (end == begin) continue;
    const std::vector<Token> word = tokens_of_word(tokenizer, letters, begin, end);
    tokens.insert(tokens.end(), word.begin(), word.end());
  }
  return tokens;
}

size_t output_called(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.outputs(), name, &Port::name);
  if (found != model.outputs().end()) return found - model.outputs().begin();
  fail(ErrorCode::kInvalidArgument,
       "{} gives no {}; name a model for extractive question answering, such as {}", model.name(),
       name, kUsualAnswerer);
}

}  // namespace

// The question with its marks, a part of the page, and a last mark.
struct Answerer::Window {
  std::span<const int32_t> opening;
  std::span<const Token> page;
};

struct Answerer::Guess {
  size_t begin = 0;  // in letters
  size_t end = 0;
  float confidence = 0;
};

Answerer::Answerer(const ModelBundle& model, const ModelOptions& options)
    : model_(model.load(options)),
      starts_(output_called(*model_, "start_logits")),
      ends_(output_called(*model_, "end_logits")),
      tokenizer_(Tokenizer::load(model.folder)) {
  const JsonField config = model.json("config.json");
  const std::string type = config["model_type"].present() ? config["model_type"].text() : "bert";
  doubles_mark_ = type.ends_with("roberta") || type == "camembert" || type == "mpnet";
  longest_ =
      std::min(config["max_position_embeddings"].integer(16, INT32_MAX, 512) - 2, kWindowTokens);
}

Answerer::Guess Answerer::best_in(Runner& runner, const Window& window) const {
  std::vector<int64_t> ids(window.opening.begin(), window.opening.end());
  for (const Token& token : window.page) ids.push_back(token.id);
  ids.push_back(window.opening.back());
  std::vector<Tensor> owners;
  std::vector<NamedTensor> inputs;
  for (const Port& port : model_->inputs()) {
    std::vector<int64_t> values =
        port.name == "input_ids" ? ids : std::vector<int64_t>(ids.size(), 1);
    if (port.name == "token_type_ids") {
      std::fill_n(values.begin(), doubles_mark_ ? ids.size() : window.opening.size(), 0);
    }
    const Tensor& tensor = owners.emplace_back(port.dtype, Shape{1, std::ssize(ids)});
    convert(DType::kI64, values.data(), 1, tensor.dtype, tensor.data, tensor.elements());
    inputs.push_back({port.name, tensor});
  }
  const std::span<const TensorView> outputs = runner.run(inputs);

  // The very first token, which comes last in these, stands for no answer.
  const auto probabilities_in = [&](size_t output) {
    const Tensor logits = as_floats(outputs[output]);
    if (logits.elements() != std::ssize(ids)) {
      fail(ErrorCode::kModel, "{} gives {} for {} tokens", model_->name(), logits.describe(),
           ids.size());
    }
    std::vector<float> values(logits.as<float>() + window.opening.size(),
                              logits.as<float>() + ids.size());
    values.back() = logits.as<float>()[0];
    softmax(values);
    return values;
  };
  const std::vector<float> starts = probabilities_in(starts_);
  const std::vector<float> ends = probabilities_in(ends_);
  Guess best;
  for (size_t first = 0; first < window.page.size(); ++first) {
    for (size_t last = first; last < std::min(first + kAnswerTokens, window.page.size()); ++last) {
      const float confidence = starts[first] * ends[last];
      if (confidence > best.confidence)
        best = {window.page[first].begin, window.page[last].end, confidence};
    }
  }
  return best.confidence > starts.back() * ends.back() ? best : Guess();
}

std::optional<Excerpt> Answerer::answer(Runner& runner, const Page& page,
                                        std::string_view question) const {
  std::vector<int32_t> opening = tokenizer_->encode(question);
  const size_t own = tokenizer_->encode(question, false).size();
  if (own == 0 || own > longest_ / 2) {
    fail(ErrorCode::kInvalidArgument, "the question has {} tokens, and must have from 1 to {}", own,
         longest_ / 2);
  }
  if (doubles_mark_) opening.push_back(opening.back());
  std::vector<Letter> letters;
  for (const Line& line : page.lines) {
    const std::vector<Letter> next = line.letters();
    letters.insert(letters.end(), next.begin(), next.end());
    letters.push_back({U'\n'});
  }
  const std::vector<Token> tokens = tokens_of(*tokenizer_, letters);

  const size_t room = std::max(longest_, opening.size() + 3) - opening.size() - 1;
  Guess best;
  for (std::span<const Token> rest = tokens; !rest.empty();) {
    const Guess guess = best_in(runner, {opening, rest.first(std::min(room, rest.size()))});
    if (guess.confidence > best.confidence) best = guess;
    rest =
        rest.subspan(rest.size() <= room ? rest.size() : room - std::min(kOverlapTokens, room / 2));
  }
  if (best.confidence < kLeastConfidence) return std::nullopt;
  Excerpt excerpt = Excerpt::of(std::span(letters).subspan(best.begin, best.end - best.begin));
  excerpt.confidence = best.confidence;
  return excerpt;
}

}  // namespace linnet::vision
