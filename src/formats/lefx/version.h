// Versions of extensions, and the ranges of them that others accept.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::lefx {

struct Version {
  // One to three numbers with dots between. Those left out are 0.
  static Version parse(std::string_view text);

  auto operator<=>(const Version&) const = default;

  std::array<int64_t, 3> numbers = {};
};

// As ">=1.2 <2", "^1.2", "~1.2", "1.x", "*" or "1 || 3". docs/lefx.md has the grammar.
class VersionRange {
 public:
  explicit VersionRange(std::string text);

  bool contains(const Version& version) const;
  const std::string& text() const { return text_; }

 private:
  struct Interval {
    Version first;
    Version end = {{INT64_MAX}};
  };

  static Interval parse_alternative(std::string_view text);
  static Interval parse_condition(std::string_view comparison, std::string_view version);

  std::string text_;
  std::vector<Interval> alternatives_;
};

}  // namespace linnet::lefx
