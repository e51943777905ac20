#include "formats/declared_shape.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace linnet {
namespace {

constexpr std::string_view kSeparator = ", ";
constexpr std::string_view kOpenRank = "[...]";

// Exporters give these to unrelated axes.
bool is_placeholder(std::string_view label) {
  constexpr std::array<std::string_view, 7> kWords = {"None",    "none",    "unk",    "unknown",
                                                      "Unknown", "dynamic", "Dynamic"};
  return label.find_first_not_of("?*._- 0123456789") == std::string_view::npos ||
         std::find(kWords.begin(), kWords.end(), label) != kWords.end();
}

DeclaredSize parse_size(std::string_view text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error == std::errc() && end == text.end()) return {size, {}};
  return DeclaredSize::open(text);
}

}  // namespace

DeclaredSize DeclaredSize::open(std::string_view label) {
  DeclaredSize size;
  if (is_placeholder(label)) return size;
  // "Min(a, b)" becomes "Min(a,b)", so that it reads as one size.
  for (const char character : label) {
    if (character != ' ' || !size.name.ends_with(',')) size.name += character;
  }
  return size;
}

std::string DeclaredShape::to_string() const {
  if (!has_rank) return std::string(kOpenRank);
  std::string text = "[";
  for (const DeclaredSize& size : sizes) {
    if (text.size() > 1) text += kSeparator;
    if (size.fixed) {
      text += std::to_string(*size.fixed);
    } else {
      text += size.name.empty() ? "?" : size.name;
    }
  }
  return text + "]";
}

DeclaredShape DeclaredShape::parse(std::string_view text) {
  if (text == kOpenRank) return {};
  DeclaredShape shape{.has_rank = true};
  text = text.substr(1, text.size() - 2);
  while (!text.empty()) {
    const std::string_view size = text.substr(0, text.find(kSeparator));
    shape.sizes.push_back(parse_size(size));
    text.remove_prefix(std::min(text.size(), size.size() + kSeparator.size()));
  }
  return shape;
}

bool DeclaredShape::admits(const Shape& shape) const {
  const auto agree = [](const DeclaredSize& size, int64_t actual) {
    return size.fixed.value_or(actual) == actual;
  };
  return !has_rank || std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(), agree);
}

}  // namespace linnet
