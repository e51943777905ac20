#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace linnet {

// Makes an encoder's tokens of a text, by the settings of sentence-transformers in its folder.
class TextPreparer {
 public:
  // The encoder reads at most `context` tokens. A `prompt` replaces the model's own.
  TextPreparer(const ModelPath& folder, int64_t context, const std::optional<std::string>& prompt);

  int64_t vocabulary() const { return tokenizer_->size(); }
  int64_t longest() const { return longest_; }  // with the special tokens
  // With the special tokens before it.
  size_t prompt_tokens() const { return prompt_.empty() ? 0 : frame_.size() - closing_; }

  std::vector<int32_t> encode(std::string_view text) const;
  // The same for a text that is already tokens, with or without the special ones at its ends.
  std::vector<int32_t> complete(std::span<const int32_t> tokens) const;
  // Down to longest(), keeping the special tokens. False if nothing had to go.
  bool shorten(std::vector<int32_t>& tokens) const;

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  int64_t longest_;
  bool lowers_case_ = false;
  bool cuts_start_ = false;
  std::string prompt_;
  std::vector<int32_t> frame_;  // the tokens of an empty text
  int64_t opening_ = 0;         // how many special tokens come before a text, and after it
  int64_t closing_ = 0;
};

}  // namespace linnet
