// The text of a picture, in lines and columns.
#pragma once

#include <string>
#include <vector>

#include "tasks/vision/ocr/strip.h"

namespace linnet::vision {

struct Letter {
  char32_t character = 0;
  float confidence = 0;
  image::Box box;
};

// Some text, with where it is and how well it was read.
struct Excerpt {
  // Without the spaces at its ends. The confidence is the letters' mean.
  static Excerpt of(std::span<const Letter> letters);

  Excerpt joined(std::string_view between, const Excerpt& next) const;  // as sure as the less sure

  std::string text;
  image::Box box;
  float confidence = 0;
};

// What was read in one piece.
struct Cell {
  Strip strip;
  std::vector<Letter> letters;
  image::Box upright;  // on the page's own axes
  int column = 0;      // counted from the left, among the lines of its table
};

struct Line {
  // Cells are parted by a tab.
  std::vector<Letter> letters() const;
  Excerpt excerpt() const;  // here by a space

  std::vector<Cell> cells;  // from the left
};

struct Page {
  // Puts cells that lie side by side into lines, but reads columns of prose one after another.
  static Page arrange(std::vector<Cell> cells, float angle, image::Size size);

  std::string text() const;
  std::string aligned_text() const;  // with spaces that keep each column in its place

  std::vector<Line> lines;  // in reading order
  float angle = 0;          // of the text: clockwise, in radians
  image::Size size;
};

}  // namespace linnet::vision
