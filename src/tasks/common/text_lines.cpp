#include "tasks/common/text_lines.h"

#include <algorithm>

#include "base/text_decoder.h"
#include "base/unicode.h"

namespace linnet {

std::vector<std::string> lines_in(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.emplace_back(line);
  }
  return lines;
}

std::vector<std::string> lines_of_file(const ModelPath& file) {
  constexpr size_t kMaxBytes = size_t{64} << 20;
  const FileContent content = file.read();
  try {
    if (content.text().size() > kMaxBytes) {
      fail(ErrorCode::kInvalidArgument, "it is over 64 MiB, the limit");
    }
    TextDecoder decoder;
    std::u32string text = decoder.decode(content.text());
    text += decoder.finish();
    return lines_in(to_utf8(std::u32string_view(text).substr(text.starts_with(U'\uFEFF') ? 1 : 0)));
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

}  // namespace linnet
