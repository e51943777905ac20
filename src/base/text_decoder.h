#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace linnet {

// Turns bytes into characters, wherever the pieces are cut. The text is UTF-8 unless its start
// shows it to be UTF-16. A byte order mark comes out as U+FEFF.
class TextDecoder {
 public:
  // Throws, naming the line, at bytes that the encoding does not allow.
  std::u32string decode(std::string_view bytes);

  // The characters held back, once the input has ended. Throws if it ends inside one.
  std::u32string finish();

  bool is_utf16() const { return encoding_ > Encoding::kUtf8; }

 private:
  enum class Encoding : uint8_t { kUnknown, kUtf8, kUtf16Little, kUtf16Big };

  void detect();

  // Each reads the first character of `bytes` and returns its size, or 0 if it is not all there.
  size_t read_utf8(std::string_view bytes, char32_t& c) const;
  size_t read_utf16(std::string_view bytes, char32_t& c) const;
  [[noreturn]] void fail_invalid() const;

  Encoding encoding_ = Encoding::kUnknown;
  std::string pending_;
  int64_t line_ = 1;
};

}  // namespace linnet
