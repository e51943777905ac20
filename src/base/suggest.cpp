#include "base/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace linnet {
namespace {

constexpr size_t kShortestFragment = 3;
constexpr size_t kLongestName = 256;  // keeps the quadratic comparison quick

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace

size_t edit_distance(std::string_view a, std::string_view b) {
  // Three rows of the table of distances between prefixes.
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, previous[j] + 1, row[j - 1] + 1});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

std::vector<std::string> near_names(std::string_view name, std::span<const std::string> candidates,
                                    size_t limit) {
  if (name.empty() || name.size() > kLongestName) return {};
  const std::string wanted = lower_case(name);
  const size_t tolerance = std::max<size_t>(1, wanted.size() / 3);

  std::vector<std::pair<size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string lower = lower_case(candidate);
    size_t distance = edit_distance(wanted, lower);
    if (wanted.size() >= kShortestFragment && lower.find(wanted) != std::string::npos) {
      distance = std::min<size_t>(distance, 1);
    }
    if (distance <= tolerance) ranked.emplace_back(distance, candidate);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.erase(std::unique(ranked.begin(), ranked.end()), ranked.end());

  std::vector<std::string> names;
  for (const auto& [distance, candidate] : ranked) {
    // Beside a close match, distant ones are noise.
    if (names.size() == limit || distance > ranked.front().first + 2) break;
    names.push_back(candidate);
  }
  return names;
}

std::string did_you_mean(std::string_view name, std::span<const std::string> candidates) {
  const std::vector<std::string> names = near_names(name, candidates);
  if (names.empty()) return {};
  std::string question = "did you mean " + names.front();
  for (size_t i = 1; i < names.size(); ++i) {
    question += i + 1 == names.size() ? " or " : ", ";
    question += names[i];
  }
  return question + "?";
}

}  // namespace linnet
