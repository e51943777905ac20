#include "tasks/vision/ocr/page.h"

#include <algorithm>
#include <cmath>

#include "base/unicode.h"

namespace linnet::vision {

Excerpt Excerpt::of(std::span<const Letter> letters) {
  while (!letters.empty() && is_space(letters.front().character)) letters = letters.subspan(1);
  while (!letters.empty() && is_space(letters.back().character)) {
    letters = letters.first(letters.size() - 1);
  }
  Excerpt excerpt = {.box = letters.empty() ? image::Box() : letters.front().box};
  std::u32string text;
  float count = 0;
  for (const Letter& letter : letters) {
    text += is_space(letter.character) ? U' ' : letter.character;
    if (is_space(letter.character)) continue;
    excerpt.box = excerpt.box.joined(letter.box);
    excerpt.confidence += (letter.confidence - excerpt.confidence) / ++count;
  }
  excerpt.text = to_utf8(text);
  return excerpt;
}

Excerpt Excerpt::joined(std::string_view between, const Excerpt& next) const {
  return {text + std::string(between) + next.text, box.joined(next.box),
          std::min(confidence, next.confidence)};
}

std::vector<Letter> Line::letters() const {
  std::vector<Letter> all;
  for (const Cell& cell : cells) {
    if (!all.empty()) all.push_back({U'\t', 1});
    all.insert(all.end(), cell.letters.begin(), cell.letters.end());
  }
  return all;
}

Excerpt Line::excerpt() const { return Excerpt::of(letters()); }

std::string Page::text() const {
  std::string all;
  for (const Line& line : lines) all += line.excerpt().text + '\n';
  return all;
}

std::string Page::aligned_text() const {
  constexpr float kMaxWidth = 1000;  // in letters
  std::vector<float> pitches;
  float left = INFINITY;
  for (const Line& line : lines) {
    left = std::min(left, line.cells.front().upright.left);
    for (const Cell& cell : line.cells) {
      pitches.push_back(cell.upright.width() / static_cast<float>(cell.letters.size() + 1));
    }
  }
  if (pitches.empty()) return "";
  std::ranges::sort(pitches);
  const float pitch = pitches[pitches.size() / 4];  // narrow, so that few cells are pushed along

  std::string all;
  for (const Line& line : lines) {
    int64_t written = 0;
    for (const Cell& cell : line.cells) {
      const int64_t start = std::lround(std::min((cell.upright.left - left) / pitch, kMaxWidth));
      const int64_t spaces = std::max<int64_t>(start - written, written > 0 ? 1 : 0);
      all.append(spaces, ' ').append(Excerpt::of(cell.letters).text);
      written += spaces + std::ssize(cell.letters);
    }
    all += '\n';
  }
  return all;
}

}  // namespace linnet::vision
