#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_field.h"

namespace linnet::tokenizers {

// Rewrites a text before it is split.
class Normalizer {
 public:
  using Step = std::function<std::string(std::string_view)>;

  explicit Normalizer(const JsonField& settings);

  // The result is `text` itself, or lies in `storage`.
  std::string_view apply(std::string_view text, std::string& storage) const;

 private:
  std::vector<Step> steps_;
};

// SentencePiece's table of replacements, from its bytes in base64.
Normalizer::Step read_character_map(std::string_view base64);

}  // namespace linnet::tokenizers
