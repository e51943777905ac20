// Text to a language model's token ids and back, as Hugging Face's `tokenizers` does it.
// docs/tokenizers.md lists the files, the components and the limits.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/model_path.h"

namespace linnet {

namespace tokenizers {
class Decoder;
struct Pipeline;
}  // namespace tokenizers

// Immutable, so any number of threads may share one.
class Tokenizer {
 public:
  static std::shared_ptr<const Tokenizer> load(const ModelPath& folder_or_file);

  explicit Tokenizer(std::unique_ptr<const tokenizers::Pipeline> pipeline);
  ~Tokenizer();

  // `add_special` puts the model's own tokens, such as BOS, around the text. Those written in the
  // text are recognised either way. Nothing is cut or padded. Throws unless `text` is UTF-8.
  std::vector<int32_t> encode(std::string_view text, bool add_special = true) const;

  // Always UTF-8: bytes that make no character give U+FFFD. An id with no token gives nothing.
  std::string decode(std::span<const int32_t> ids, bool skip_special = true) const;

  // Tokens are spelled as in the vocabulary, such as "Ġthe" or "##ing".
  std::optional<int32_t> id_of(std::string_view token) const;
  std::optional<std::string_view> token_of(int32_t id) const;

  int32_t size() const;  // the highest id, plus 1

 private:
  friend class TokenDecoder;

  std::unique_ptr<const tokenizers::Pipeline> pipeline_;
};

// Decodes ids as they are generated. Its pieces, joined, are what Tokenizer::decode gives.
class TokenDecoder {
 public:
  explicit TokenDecoder(std::shared_ptr<const Tokenizer> tokenizer, bool skip_special = true);
  ~TokenDecoder();
  TokenDecoder(TokenDecoder&&) noexcept;
  TokenDecoder& operator=(TokenDecoder&&) noexcept;

  std::string push(int32_t id);  // the whole characters that are now certain, if any
  std::string finish();          // the rest; the next id starts a new text

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::unique_ptr<tokenizers::Decoder> decoder_;
  bool skip_special_;
};

}  // namespace linnet
