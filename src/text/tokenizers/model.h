#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizers/description.h"

namespace linnet::tokenizers {

// Turns a word into tokens.
class Model {
 public:
  Model() = default;
  virtual ~Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  virtual void encode(std::string_view word, std::vector<int32_t>& ids) const = 0;  // appends
};

// A model refers to `vocabulary`, and keeps nothing of `description`.
std::unique_ptr<Model> make_model(const Description& description, const Vocabulary& vocabulary);
std::unique_ptr<Model> make_bpe(const Description& description, const Vocabulary& vocabulary);

// The tokens <0x00> to <0xFF>, which spell what a vocabulary lacks.
class ByteTokens {
 public:
  // There are none unless the model's byte_fallback is set.
  ByteTokens(const JsonField& model, const Vocabulary& vocabulary);

  // Appends nothing, and returns false, unless each byte has a token.
  bool append(std::string_view bytes, std::vector<int32_t>& ids) const;

 private:
  std::array<int32_t, 256> ids_{};
};

// `id`, unless that is kNoToken: a tokenizer may lack its unknown token until a text needs it.
int32_t require_unknown(int32_t id, std::string_view text);

}  // namespace linnet::tokenizers
