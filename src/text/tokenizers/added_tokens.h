#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizers/description.h"
#include "text/tokenizers/normalizer.h"
#include "text/tokenizers/pattern.h"
#include "text/tokenizers/pre_tokenizer.h"

namespace linnet::tokenizers {

// The tokens that are found in a text before the model sees it, such as <|endoftext|>.
class AddedTokens {
 public:
  struct Entry {
    AddedToken token;
    int32_t id = kNoToken;
    std::string text;  // that is looked for, and decoded: the content, normalized if it asks to be
  };

  // A token keeps its id in `vocabulary`, or takes the next one. `normalizer` must outlive this.
  AddedTokens(const std::vector<AddedToken>& tokens, const Vocabulary& vocabulary,
              const Normalizer& normalizer);
  AddedTokens(const AddedTokens&) = delete;
  AddedTokens& operator=(const AddedTokens&) = delete;

  // In the text's order, appends the added tokens to `ids` and gives `sink` the normalized rest.
  void extract(std::string_view text, std::vector<int32_t>& ids,
               const PreTokenizer::Sink& sink) const;

  const Entry* find(int32_t id) const;
  const Entry* find(std::string_view content) const;
  int32_t id_limit() const { return id_limit_; }  // the highest id, plus 1

 private:
  // The tokens of one pass over the text.
  struct Pass {
    Vocabulary texts;  // whose ids are places in entries_
    std::optional<PrefixSearch> search;
    std::bitset<256> first_bytes;
  };

  void split(const Pass& pass, Word word, std::vector<int32_t>& ids,
             const PreTokenizer::Sink& sink) const;
  bool touches_word(std::string_view text, size_t start, size_t end) const;

  const Normalizer& normalizer_;
  std::vector<Entry> entries_;
  Vocabulary contents_;  // whose ids are places in entries_
  std::unordered_map<int32_t, size_t> places_;
  int32_t id_limit_ = 0;
  Pass raw_;
  Pass normalized_;
  std::optional<Pattern> word_character_;
};

}  // namespace linnet::tokenizers
