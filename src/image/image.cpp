#include "image/image.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace linnet::image {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLinePixels = kCacheLine / sizeof(Pixel);

}  // namespace

void check_size(int64_t width, int64_t height) {
  if (width < 1 || height < 1) {
    fail(ErrorCode::kInvalidArgument, "a picture of {} by {} has no pixels", width, height);
  }
  if (width > kMaxSide || height > kMaxSide || width * height > kMaxPixels) {
    fail(ErrorCode::kInvalidArgument,
         "a picture of {} by {} is past the limit of {} million pixels, or {} on a side; scale it "
         "down",
         width, height, kMaxPixels / 1'000'000, kMaxSide);
  }
}

Box Box::joined(const Box& other) const {
  return {std::min(left, other.left), std::min(top, other.top), std::max(right, other.right),
          std::max(bottom, other.bottom)};
}

Box Box::clipped(const Box& limits) const {
  const auto x = [&](float value) { return std::clamp(value, limits.left, limits.right); };
  const auto y = [&](float value) { return std::clamp(value, limits.top, limits.bottom); };
  return {x(left), y(top), x(right), y(bottom)};
}

float Box::overlap(const Box& other) const {
  const Box common = {std::max(left, other.left), std::max(top, other.top),
                      std::min(right, other.right), std::min(bottom, other.bottom)};
  if (common.width() <= 0 || common.height() <= 0) return 0;
  return common.area() / (area() + other.area() - common.area());
}

Box whole_box(Size size) {
  return {0, 0, static_cast<float>(size.width), static_cast<float>(size.height)};
}

Image::Image(Size size)
    : size_(size),
      stride_((size.width + kLinePixels - 1) / kLinePixels * kLinePixels),
      memory_(std::make_shared<Buffer>(stride_ * size.height * sizeof(Pixel))) {}

Image Image::copy() const {
  Image other(size_);
  std::copy_n(row(0), stride_ * size_.height, other.row(0));
  return other;
}

void Image::copy_colours(Colour* target) const {
  for (int y = 0; y < size_.height; ++y) {
    target = std::transform(row(y), row(y) + size_.width, target, [](Pixel pixel) {
      return Colour{level_of(pixel, 0), level_of(pixel, 1), level_of(pixel, 2)};
    });
  }
}

void lay_on_white(Pixel* pixels, int count) {
  for (Pixel* pixel = pixels; pixel != pixels + count; ++pixel) {
    const int opacity = level_of(*pixel, 3);
    if (opacity == 255) continue;
    const auto shown = [&](unsigned channel) {
      return static_cast<uint8_t>(255 - ((255 - level_of(*pixel, channel)) * opacity + 127) / 255);
    };
    *pixel = pixel_of({shown(0), shown(1), shown(2)});
  }
}

}  // namespace linnet::image
