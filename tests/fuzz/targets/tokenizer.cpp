// A bundle with the files of any kind of tokenizer, and a "text" to encode.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/unicode.h"
#include "fuzz/bundle.h"
#include "fuzz/target.h"
#include "text/tokenizer.h"

namespace linnet::fuzz {
namespace {

void fuzz_tokenizer(std::string_view bytes) {
  const ModelPath folder = unbundle(bytes);
  const auto tokenizer = Tokenizer::load(folder);
  std::vector<int32_t> ids = tokenizer->encode(text_of(folder / "text"));
  ids.insert(ids.end(), {0, 1, 2, tokenizer->size() - 1, tokenizer->size()});
  const std::string text = tokenizer->decode(ids);
  require(is_utf8(text), "decoded text is UTF-8");

  TokenDecoder decoder(tokenizer);
  std::string pieces;
  for (const int32_t id : ids) pieces += decoder.push(id);
  require(pieces + decoder.finish() == text, "decoding by pieces gives the same text");
}

const Registration kRegistration("tokenizer", fuzz_tokenizer);

}  // namespace
}  // namespace linnet::fuzz
