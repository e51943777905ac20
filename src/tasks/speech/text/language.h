#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/text/token.h"
#include "tasks/speech/text_options.h"

namespace linnet::text {

// How a language writes numbers and abbreviations. This base class leaves them to the phonemizer.
class Language {
 public:
  // The rules for a name such as "en-us". A new language is added there.
  static std::unique_ptr<const Language> named(std::string_view name);

  virtual ~Language() = default;

  // For a sentence whose last token has a dot: whether that may be something other than its end.
  virtual bool is_doubtful(std::span<const Token> sentence) const;
  // Decides when the dot is doubtful, or the next word has no capital.
  virtual bool ends_sentence(std::span<const Token> sentence, const Token& next) const;
  // Whether no title or list item would end with this word.
  virtual bool needs_sequel(const Token& /*token*/) const { return false; }
  // Whether it is a common word, whose capital can only mean that a sentence starts.
  virtual bool is_opener(const Token& /*token*/) const { return false; }

  // The words that a token runs together, or none. `before` is its sentence so far.
  virtual std::vector<Token> words_in(const Token& /*token*/,
                                      std::span<const Token> /*before*/) const {
    return {};
  }

  // Says the tokens that are not yet read. They are a sentence, or a long stretch of one.
  virtual void read(std::span<Token> /*tokens*/) const {}
  // Nothing if the text is not of that kind.
  virtual std::optional<std::string> say_as(std::string_view text, SayAs kind,
                                            std::string_view format) const;
};

// `code` is in lower case, as in "en-gb".
std::unique_ptr<const Language> english_rules(std::string_view code);

}  // namespace linnet::text
