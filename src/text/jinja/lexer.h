#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::jinja {

struct Token {
  enum class Kind : uint8_t {
    kText,    // between tags
    kName,    // keywords too
    kSymbol,  // operators and brackets, and "{{", "}}", "{%" and "%}" without their signs
    kString,  // with its escapes resolved
    kInteger,
    kFloat,
    kEnd,
  };

  Kind kind;
  std::string text;
  int line;
};

// Drops comments, and the white space that signs, trim_blocks and lstrip_blocks remove. The last
// token is kEnd. Errors name the line.
std::vector<Token> tokenize(std::string_view source);

}  // namespace linnet::jinja
