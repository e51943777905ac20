// The default boxes that a detector's offsets are relative to. Its file does not hold them.
#pragma once

#include <optional>
#include <vector>

#include "image/image.h"
#include "tasks/vision/detection/head.h"

namespace linnet::vision {

// In the pixels of the network's input.
struct Anchor {
  float x = 0;  // of the centre
  float y = 0;
  float width = 0;
  float height = 0;
};

// Computes any one of them when it is needed, since few are.
class Anchors {
 public:
  // For a head that has anchors. `scale` replaces the usual size of a pyramid's, in cells.
  Anchors(Head head, image::Size input, std::optional<double> scale = {});

  int64_t size() const { return size_; }
  Anchor operator[](int64_t index) const;

  // `offsets` are one anchor's four outputs.
  image::Box decode(int64_t index, const float* offsets) const;

 private:
  struct Extent {
    double width = 0;
    double height = 0;
  };
  // Its anchors go row by row, and within a cell by extent.
  struct Level {
    image::Size cells;
    Extent step;
    std::vector<Extent> extents;
  };

  static Level grid(image::Size input, int stride);
  void add_pyramid(image::Size input, double scale, int octave_steps,
                   const std::vector<Extent>& proportions);
  void add_tensorflow_ssd(image::Size input);
  void add_torchvision_ssd(image::Size input, bool is_lite);

  Head head_;
  std::vector<Level> levels_;
  int64_t size_ = 0;
};

// The one that has so many for this input, or else kAuto.
Head head_with_anchors(int64_t count, image::Size input);

}  // namespace linnet::vision
