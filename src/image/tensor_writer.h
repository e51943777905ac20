// From pictures to a network's values.
#pragma once

#include "image/preprocessing.h"
#include "image/sampling.h"

namespace linnet::image {

// One picture's float32 values, which someone else owns.
class TensorWriter {
 public:
  // With one channel, the picture is made grey.
  TensorWriter(float* values, Size size, int channels, Layout layout, const Preprocessing& steps);

  void set(int x, int y, Levels levels) const {
    float* place = values_ + (int64_t{y} * size_.width + x) * pixel_stride_;
    if (is_grey_) {
      const float grey = 0.299F * levels[0] + 0.587F * levels[1] + 0.114F * levels[2];
      *place = grey * scales_[0] + shifts_[0];
      return;
    }
    const Levels values = levels * scales_ + shifts_;
    for (int colour = 0; colour < 3; ++colour) place[offsets_[colour]] = values[colour];
  }

  void pad_around(Rect covered) const;

  // All of the values. `pool` may be null.
  void write(const Picture& picture, const Placement& placement, ThreadPool* pool) const;

 private:
  void write_sampled(const Image& image, const Placement& placement, ThreadPool* pool) const;

  float* values_;
  Size size_;
  bool is_grey_;
  Filter filter_;
  int64_t pixel_stride_;
  std::array<int64_t, 3> offsets_{};  // all four are for red, green and blue
  Levels scales_{};
  Levels shifts_{};
  Levels padding_{};
};

}  // namespace linnet::image
