// Answers a question with a part of a page, as a model trained on SQuAD does. See docs/extract.md.
#pragma once

#include <memory>
#include <optional>

#include "engine/model.h"
#include "tasks/common/model_bundle.h"
#include "tasks/vision/ocr/page.h"
#include "text/tokenizer.h"

namespace linnet::vision {

inline constexpr const char* kUsualAnswerer = "distilbert/distilbert-base-cased-distilled-squad";

// Immutable, so threads may share one, each with a Runner of its own for model().
class Answerer {
 public:
  Answerer(const ModelBundle& model, const ModelOptions& options);

  const std::shared_ptr<const Model>& model() const { return model_; }

  // Its confidence is the model's. Nothing if that is low.
  std::optional<Excerpt> answer(Runner& runner, const Page& page, std::string_view question) const;

 private:
  struct Window;
  struct Guess;

  Guess best_in(Runner& runner, const Window& window) const;

  std::shared_ptr<const Model> model_;
  size_t starts_;  // these two are outputs
  size_t ends_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  size_t longest_ = 0;         // input, in tokens
  bool doubles_mark_ = false;  // between the question and the page, as RoBERTa does
};

}  // namespace linnet::vision
