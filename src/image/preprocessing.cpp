#include "image/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace linnet::image {
namespace {

constexpr std::array kNamed = {kZeroToOne, kMinusOneToOne, kRawLevels, kImageNet};

// Only a part of a cropped picture is ever made, so it may be far longer than a real one.
int side_of(double length) { return static_cast<int>(std::clamp(length, 1.0, double{1 << 30})); }

// The roundings in these are those of torchvision, transformers, Ultralytics and effdet.
Size covering(Size picture, Size aim) {
  const double width = picture.width;
  const double height = picture.height;
  if (width * aim.height <= height * aim.width)
    return {aim.width, side_of(aim.width * height / width)};
  return {side_of(aim.height * width / height), aim.height};
}

Size within(Size picture, Size aim, bool rounds) {
  const double scale = std::min(static_cast<double>(aim.width) / picture.width,
                                static_cast<double>(aim.height) / picture.height);
  const auto scaled = [&](int side) {
    return side_of(rounds ? std::nearbyint(side * scale) : side * scale);
  };
  return {scaled(picture.width), scaled(picture.height)};
}

Size by_short_side(Size picture, int wanted, int longest) {
  const double shorter = std::min(picture.width, picture.height);
  const double longer = std::max(picture.width, picture.height);
  const double exact = longer / shorter * wanted > longest ? longest * shorter / longer : wanted;
  const int short_side = side_of(std::nearbyint(exact));
  if (short_side == shorter && longer <= 2.0 * longest) return picture;
  const int long_side = side_of(exact * longer / shorter);
  return picture.width < picture.height ? Size{short_side, long_side} : Size{long_side, short_side};
}

Size scaled_size(const Preprocessing& steps, Size picture, Size aim) {
  switch (steps.fit) {
    case Fit::kStretch:
      return aim;
    case Fit::kCrop:
      return covering(picture, aim);
    case Fit::kLetterbox:
    case Fit::kLetterboxCorner:
      return within(picture, aim, steps.fit == Fit::kLetterbox);
    case Fit::kShortSide:
      return by_short_side(picture, std::min(aim.width, aim.height), steps.longest_side);
    case Fit::kLine:
      break;
  }
  const double width = std::ceil(static_cast<double>(aim.height) * picture.width / picture.height);
  return {std::min(side_of(width), steps.longest_side), aim.height};
}

}  // namespace

std::optional<Normalization> Normalization::named(std::string_view name) {
  const auto* found = std::ranges::find(kNormalizationNames, name);
  if (found == kNormalizationNames.end()) return std::nullopt;
  return kNamed[found - kNormalizationNames.begin()];
}

std::string_view Normalization::name() const {
  const auto* found = std::ranges::find(kNamed, *this);
  return found != kNamed.end() ? kNormalizationNames[found - kNamed.begin()] : "";
}

Rect Placement::covered() const {
  const int x = std::max(left, 0);
  const int y = std::max(top, 0);
  return {x, y, std::min(left + scaled.width, tensor.width) - x,
          std::min(top + scaled.height, tensor.height) - y};
}

Box Placement::to_picture(const Box& box) const {
  const auto x = [&](double at) {
    return static_cast<float>((at - left) * picture.width / scaled.width);
  };
  const auto y = [&](double at) {
    return static_cast<float>((at - top) * picture.height / scaled.height);
  };
  return {x(box.left), y(box.top), x(box.right), y(box.bottom)};
}

void Preprocessing::set_size(Size wanted) {
  if (size && scaled) {
    scaled = {side_of(static_cast<double>(wanted.width) * scaled->width / size->width),
              side_of(static_cast<double>(wanted.height) * scaled->height / size->height)};
  }
  if (size && fit == Fit::kShortSide) {
    const double growth = static_cast<double>(std::min(wanted.width, wanted.height)) /
                          std::min(size->width, size->height);
    longest_side = std::min(side_of(longest_side * growth), kMaxSide);
  }
  size = wanted;
}

Placement Preprocessing::place(Size picture) const {
  if (!size) return {picture, picture, picture};
  Placement placement = {picture, scaled_size(*this, picture, scaled.value_or(*size)), *size};
  if (fit == Fit::kShortSide) placement.tensor = placement.scaled;
  if (fit == Fit::kLine) placement.tensor.width = std::max(size->width, placement.scaled.width);
  check_size(placement.tensor.width, placement.tensor.height);
  if (fit == Fit::kLetterboxCorner || fit == Fit::kLine) return placement;

  const auto centred = [&](int inner, int outer) {
    const double offset = (outer - inner) / 2.0;
    return static_cast<int>(crops_to_even && offset < 0 ? std::nearbyint(offset) : offset);
  };
  placement.left = centred(placement.scaled.width, placement.tensor.width);
  placement.top = centred(placement.scaled.height, placement.tensor.height);
  return placement;
}

}  // namespace linnet::image
