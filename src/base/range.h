// Half-open ranges of positions, and the rounding that goes with them.
#pragma once

#include <cstdint>

namespace linnet {

// These round the same way for negative numerators, unlike the built-in division.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  return a / b - ((a % b != 0 && (a < 0) != (b < 0)) ? 1 : 0);
}
constexpr int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(int64_t position) const { return begin <= position && position < end; }
  constexpr bool operator==(const Range&) const = default;

  constexpr Range intersect(Range other) const {
    const int64_t first = begin > other.begin ? begin : other.begin;
    const int64_t last = end < other.end ? end : other.end;
    return {first, last > first ? last : first};
  }

  // The smallest range that holds both.
  constexpr Range hull(Range other) const {
    if (empty()) return other;
    if (other.empty()) return *this;
    return {begin < other.begin ? begin : other.begin, end > other.end ? end : other.end};
  }

  // One of `count` nearly equal parts, cut at multiples of `unit` from the beginning.
  constexpr Range part(int64_t index, int64_t count, int64_t unit = 1) const {
    const int64_t units = ceil_div(size(), unit);
    return intersect(
        {begin + units * index / count * unit, begin + units * (index + 1) / count * unit});
  }
};

}  // namespace linnet
