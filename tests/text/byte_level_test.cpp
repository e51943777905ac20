#include "text/tokenizers/byte_level.h"

#include <gtest/gtest.h>

#include <string>

namespace linnet::tokenizers {
namespace {

TEST(ByteLevel, SpellsBytesAsGpt2Does) {
  std::string spelling;
  append_printable("a é\n\xAD", spelling);
  EXPECT_EQ(spelling, "aĠÃ©ĊŃ");
}

TEST(ByteLevel, ReadsBackEveryByte) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  std::string spelling;
  append_printable(bytes, spelling);
  std::string literal;
  append_literal(spelling, literal);
  EXPECT_EQ(literal, bytes);
}

TEST(ByteLevel, KeepsATokenThatIsNotInTheSpelling) {
  std::string literal = ">";
  append_literal("Ġa b", literal);
  append_literal("Ġ語", literal);
  EXPECT_EQ(literal, ">Ġa bĠ語");
}

}  // namespace
}  // namespace linnet::tokenizers
