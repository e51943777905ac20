// GPT-2's printable spelling, in which each byte is one visible character: a space is U+0120.
#pragma once

#include <string>
#include <string_view>

namespace linnet::tokenizers {

void append_printable(std::string_view bytes, std::string& out);

// The reverse. If `spelling` has a character that stands for no byte, it is appended as it is.
void append_literal(std::string_view spelling, std::string& out);

}  // namespace linnet::tokenizers
