#include "hub/names.h"

#include <algorithm>

namespace linnet {
namespace {

constexpr size_t kMaxWordBytes = 96;  // the hub's limit for an owner or a name
constexpr size_t kMaxPathBytes = 1024;

bool is_word(std::string_view word) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || c == '.';
  };
  return !word.empty() && word.size() <= kMaxWordBytes && word.front() != '.' &&
         std::ranges::all_of(word, allowed);
}

}  // namespace

bool is_repository_name(std::string_view name) {
  const size_t slash = name.find('/');
  // The cache writes the slash as "--", so a name holding that could stand for another.
  return slash != std::string_view::npos && is_word(name.substr(0, slash)) &&
         is_word(name.substr(slash + 1)) && name.find("--") == std::string_view::npos;
}

bool is_repository_path(std::string_view path) {
  const auto forbidden = [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\\'; };
  if (path.size() > kMaxPathBytes || std::ranges::any_of(path, forbidden)) return false;
  while (true) {
    const std::string_view part = path.substr(0, path.find('/'));
    if (part.empty() || part == "." || part == "..") return false;
    if (part.size() == path.size()) return true;
    path.remove_prefix(part.size() + 1);
  }
}

bool is_etag(std::string_view etag) {
  return is_word(etag) && etag.find('.') == std::string_view::npos;
}

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace linnet
