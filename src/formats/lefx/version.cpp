#include "formats/lefx/version.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"

namespace linnet::lefx {
namespace {

constexpr size_t kNone = std::string_view::npos;

// A version of which only the first `count` numbers were given.
struct Prefix {
  Version version;
  size_t count = 0;

  // The least version above all that share the first `kept` numbers.
  Version after(size_t kept) const {
    if (kept == 0) return {{INT64_MAX}};
    Version next;
    std::copy_n(version.numbers.begin(), kept, next.numbers.begin());
    ++next.numbers[kept - 1];
    return next;
  }
};

std::optional<Prefix> parse_prefix(std::string_view text, bool has_wildcards) {
  Prefix prefix;
  for (size_t index = 0; index < prefix.version.numbers.size(); ++index) {
    const size_t dot = text.find('.');
    const std::string_view part = text.substr(0, dot);
    if (!has_wildcards || (part != "*" && part != "x")) {
      uint32_t number = 0;
      const auto [end, error] = std::from_chars(part.begin(), part.end(), number);
      if (error != std::errc() || end != part.end() || prefix.count != index) break;
      prefix.version.numbers[prefix.count++] = number;
    }
    if (dot == kNone) return prefix;
    text.remove_prefix(dot + 1);
  }
  return std::nullopt;
}

// Removes the characters before `end` from `text`, and gives them.
std::string_view take(std::string_view& text, size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

}  // namespace

Version Version::parse(std::string_view text) {
  if (const auto prefix = parse_prefix(text, /*has_wildcards=*/false)) return prefix->version;
  fail(ErrorCode::kModel, "'{:.40}' is not a version such as 1.2.0", text);
}

VersionRange::VersionRange(std::string text) : text_(std::move(text)) {
  try {
    for (size_t begin = 0; begin <= text_.size();) {
      const size_t end = std::min(text_.find("||", begin), text_.size());
      alternatives_.push_back(
          parse_alternative(std::string_view(text_).substr(begin, end - begin)));
      begin = end + 2;
    }
  } catch (const Error&) {
    fail(ErrorCode::kModel, "'{:.40}' is not a range of versions such as ^1.2 or '>=1.2 <2'",
         text_);
  }
}

VersionRange::Interval VersionRange::parse_alternative(std::string_view text) {
  Interval all;
  do {
    take(text, text.find_first_not_of(" ,"));
    const std::string_view comparison = take(text, text.find_first_not_of("<>=^~"));
    take(text, text.find_first_not_of(' '));
    const Interval one = parse_condition(comparison, take(text, text.find_first_of(" ,<>")));
    all = {std::max(all.first, one.first), std::min(all.end, one.end)};
  } while (text.find_first_not_of(' ') != kNone);
  return all;
}

VersionRange::Interval VersionRange::parse_condition(std::string_view comparison,
                                                     std::string_view version) {
  const std::optional<Prefix> prefix = parse_prefix(version, /*has_wildcards=*/true);
  if (!prefix) fail(ErrorCode::kModel, "no version");
  const Version first = prefix->version;
  const Version end = prefix->after(prefix->count);
  if (comparison.empty() || comparison == "=" || comparison == "==") return {first, end};
  if (comparison == ">=") return {.first = first};
  if (comparison == ">") return {.first = end};
  if (comparison == "<") return {.end = first};
  if (comparison == "<=") return {.end = end};
  if (comparison == "~") return {first, prefix->after(std::min<size_t>(prefix->count, 2))};
  if (comparison != "^") fail(ErrorCode::kModel, "no comparison");
  size_t kept = 0;
  while (kept < prefix->count && first.numbers[kept] == 0) ++kept;
  return {first, prefix->after(std::min(kept + 1, prefix->count))};
}

bool VersionRange::contains(const Version& version) const {
  return std::ranges::any_of(alternatives_, [&](const Interval& interval) {
    return interval.first <= version && version < interval.end;
  });
}

}  // namespace linnet::lefx
