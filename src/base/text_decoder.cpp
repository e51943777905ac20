#include "base/text_decoder.h"

#include <utf8proc.h>

#include "base/error.h"

namespace linnet {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSignatureBytes = 4;
constexpr char32_t kHighSurrogates = 0xD800;
constexpr char32_t kLowSurrogates = 0xDC00;
constexpr char32_t kSurrogateMask = 0xFC00;

}  // namespace

std::u32string TextDecoder::decode(std::string_view bytes) {
  pending_ += bytes;
  if (encoding_ == Encoding::kUnknown) detect();
  std::u32string text;
  std::string_view rest = pending_;
  while (encoding_ != Encoding::kUnknown && !rest.empty()) {
    char32_t c = 0;
    const size_t size = encoding_ == Encoding::kUtf8 ? read_utf8(rest, c) : read_utf16(rest, c);
    if (size == 0) break;
    if (c == '\n') ++line_;
    text += c;
    rest.remove_prefix(size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::u32string TextDecoder::finish() {
  if (encoding_ == Encoding::kUnknown) {
    encoding_ = pending_.starts_with("\xFF\xFE") ? Encoding::kUtf16Little : Encoding::kUtf8;
  }
  std::u32string text = decode({});
  if (!pending_.empty()) fail_invalid();
  return text;
}

void TextDecoder::detect() {
  const std::string_view start = std::string_view(pending_).substr(0, kSignatureBytes);
  if (start.size() < 2) return;
  // Without a mark, UTF-16 shows itself by the zero half of each Latin character.
  const bool needs_more = start.starts_with("\xFF\xFE") || start[0] == '\0' || start[1] == '\0';
  if (needs_more && start.size() < kSignatureBytes) return;
  const auto zeros_at = [&](size_t first) {
    return start[first] == '\0' && start[first + 2] == '\0' && start[1 - first] != '\0';
  };
  if (start == "\xFF\xFE\0\0"sv || start == "\0\0\xFE\xFF"sv) {
    fail(ErrorCode::kInvalidArgument, "the text is UTF-32; save it as UTF-8");
  }
  if (start.starts_with("\xFF\xFE") || zeros_at(1)) {
    encoding_ = Encoding::kUtf16Little;
  } else if (start.starts_with("\xFE\xFF") || zeros_at(0)) {
    encoding_ = Encoding::kUtf16Big;
  } else {
    encoding_ = Encoding::kUtf8;
  }
}

size_t TextDecoder::read_utf8(std::string_view bytes, char32_t& c) const {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  if (utf8proc_utf8class[data[0]] > std::ssize(bytes)) return 0;
  int32_t value = 0;
  const auto size = utf8proc_iterate(data, std::ssize(bytes), &value);
  if (size <= 0) fail_invalid();
  c = static_cast<char32_t>(value);
  return static_cast<size_t>(size);
}

size_t TextDecoder::read_utf16(std::string_view bytes, char32_t& c) const {
  const size_t high = encoding_ == Encoding::kUtf16Big ? 0 : 1;
  const auto unit = [&](size_t offset) {
    return static_cast<char32_t>(static_cast<uint8_t>(bytes[offset + high]) << 8 |
                                 static_cast<uint8_t>(bytes[offset + 1 - high]));
  };
  if (bytes.size() < 2) return 0;
  c = unit(0);
  if ((c & kSurrogateMask) == kLowSurrogates) fail_invalid();
  if ((c & kSurrogateMask) != kHighSurrogates) return 2;
  if (bytes.size() < 4) return 0;
  if ((unit(2) & kSurrogateMask) != kLowSurrogates) fail_invalid();
  c = 0x10000 + ((c - kHighSurrogates) << 10) + (unit(2) - kLowSurrogates);
  return 4;
}

void TextDecoder::fail_invalid() const {
  fail(ErrorCode::kInvalidArgument, "line {} is not valid {}; save the text as UTF-8", line_,
       encoding_ == Encoding::kUtf8 ? "UTF-8 (it may be Latin-1 or Windows-1252)" : "UTF-16");
}

}  // namespace linnet
