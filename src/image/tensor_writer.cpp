#include "image/tensor_writer.h"

#include <vector>

#include "base/throwing_loop.h"

namespace linnet::image {
namespace {

template <typename WriteRow>
void for_each_row(int rows, ThreadPool* pool, const WriteRow& write_row) {
  constexpr int kTaskRows = 32;
  for_each_or_throw(pool, (rows + kTaskRows - 1) / kTaskRows, [&](int64_t task, int) {
    const int first = static_cast<int>(task) * kTaskRows;
    for (int row = first; row < std::min(first + kTaskRows, rows); ++row) write_row(row);
  });
}

// For `count` positions from `first` on, along an axis of `inputs` that is scaled to `outputs`.
std::vector<Neighbours> neighbours_of(int inputs, int outputs, int first, int count) {
  std::vector<Neighbours> all;
  for (int output = first; output < first + count; ++output) {
    all.emplace_back(static_cast<float>((output + 0.5) * inputs / outputs), inputs);
  }
  return all;
}

}  // namespace

TensorWriter::TensorWriter(float* values, Size size, int channels, Layout layout,
                           const Preprocessing& steps)
    : values_(values),
      size_(size),
      is_grey_(channels == 1),
      filter_(steps.filter),
      pixel_stride_(layout == Layout::kChannelsLast ? channels : 1) {
  for (int colour = 0; colour < 3; ++colour) {
    const int channel = steps.is_bgr && !is_grey_ ? 2 - colour : colour;
    const double deviation = steps.normalization.deviation[channel];
    offsets_[colour] = channel * (layout == Layout::kChannelsLast ? 1 : size.area());
    scales_[colour] = static_cast<float>(1 / (255 * deviation));
    shifts_[colour] = static_cast<float>(-steps.normalization.mean[channel] / deviation);
    padding_[colour] = static_cast<float>(steps.padding[channel]);
  }
}

void TensorWriter::pad_around(Rect covered) const {
  for (int y = 0; y < size_.height; ++y) {
    const bool meets = y >= covered.top && y < covered.bottom();
    for (int x = 0; x < (meets ? covered.left : size_.width); ++x) set(x, y, padding_);
    for (int x = covered.right(); meets && x < size_.width; ++x) set(x, y, padding_);
  }
}

void TensorWriter::write(const Picture& picture, const Placement& placement,
                         ThreadPool* pool) const {
  const Rect covered = placement.covered();
  pad_around(covered);
  if (filter_ == Filter::kHalfPixel) return write_sampled(picture.pixels(pool), placement, pool);
  const Rect window = {covered.left - placement.left, covered.top - placement.top, covered.width,
                       covered.height};
  const Image resized = resize(picture, placement.scaled, window, filter_, pool);
  // A copy of this object cannot be among the values, so its members stay in registers.
  for_each_row(covered.height, pool, [&](int y) {
    const TensorWriter writer = *this;
    const Pixel* row = resized.row(y);
    for (int x = 0; x < covered.width; ++x) {
      writer.set(covered.left + x, covered.top + y, levels_of(row[x]));
    }
  });
}

void TensorWriter::write_sampled(const Image& image, const Placement& placement,
                                 ThreadPool* pool) const {
  const Rect covered = placement.covered();
  const auto columns = neighbours_of(image.size().width, placement.scaled.width,
                                     covered.left - placement.left, covered.width);
  const auto rows = neighbours_of(image.size().height, placement.scaled.height,
                                  covered.top - placement.top, covered.height);
  for_each_row(covered.height, pool, [&](int y) {
    const TensorWriter writer = *this;
    for (int x = 0; x < covered.width; ++x) {
      writer.set(covered.left + x, covered.top + y, sample(image, columns[x], rows[y]));
    }
  });
}

}  // namespace linnet::image
