#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace linnet {

// Makes an encoder's tokens of a text, by the settings of sentence-transformers in its folder.
class TextPreparer {
 public:
  // The encoder reads at most `context` tokens. A `prompt` replaces the model's own.
  TextPreparer(const std::filesystem::path& folder, int64_t context,
               const std::optional<std::string>& prompt);

  int64_t longest() const { return longest_; }             // with the special tokens
  size_t prompt_tokens() const { return prompt_tokens_; }  // with those before it

  std::vector<int32_t> encode(std::string_view text) const;
  // Down to longest(), keeping the special tokens. False if nothing had to go.
  bool shorten(std::vector<int32_t>& tokens) const;

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  int64_t longest_;
  bool lowers_case_ = false;
  bool cuts_start_ = false;
  std::string prompt_;
  size_t prompt_tokens_ = 0;
  int64_t opening_ = 0;  // how many special tokens come before a text, and after it
  int64_t closing_ = 0;
};

}  // namespace linnet
