// What is done to a picture before a network sees it. See docs/images.md.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "image/resize.h"

namespace linnet::image {

enum class Fit : uint8_t {
  kStretch,          // to the size, whatever its proportions
  kCrop,             // until it covers the size; the middle is kept
  kLetterbox,        // until it lies within the size; the rest is padded evenly
  kLetterboxCorner,  // the same, padded at the right and the bottom
  kShortSide,        // its shorter side to the size's; the tensor has its proportions
  kLine,             // to the size's height; the tensor is wider if need be, and else padded
};

enum class Layout : uint8_t { kChannelsFirst, kChannelsLast };

using Triple = std::array<double, 3>;

// value = (level / 255 - mean) / deviation, for each of the tensor's channels.
struct Normalization {
  static std::optional<Normalization> named(std::string_view name);

  std::string_view name() const;  // empty if it has none
  bool operator==(const Normalization&) const = default;

  Triple mean = {0, 0, 0};
  Triple deviation = {1, 1, 1};
};

inline constexpr Normalization kZeroToOne = {};
inline constexpr Normalization kMinusOneToOne = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
inline constexpr Normalization kRawLevels = {{0, 0, 0}, {1 / 255.0, 1 / 255.0, 1 / 255.0}};
inline constexpr Normalization kImageNet = {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};

// What users call these. The first three are in the order of their enums.
inline constexpr auto kFitNames = std::to_array<std::string_view>(
    {"stretch", "crop", "letterbox", "letterbox-corner", "short-side", "line"});
inline constexpr auto kFilterNames = std::to_array<std::string_view>(
    {"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming", "half-pixel"});
inline constexpr auto kLayoutNames = std::to_array<std::string_view>({"nchw", "nhwc"});
inline constexpr auto kNormalizationNames =
    std::to_array<std::string_view>({"zero-one", "minus-one-one", "raw-255", "imagenet"});

// Where a picture lies in a tensor.
struct Placement {
  Size picture;
  Size scaled;
  Size tensor;
  int left = 0;  // of the scaled picture; negative where it is cropped
  int top = 0;

  Rect covered() const;                  // the part of the tensor that is not padding
  Box to_picture(const Box& box) const;  // from the tensor's pixels
};

struct Preprocessing {
  // Changes `scaled`, and the longest side of kShortSide, in proportion.
  void set_size(Size wanted);

  // Throws if the tensor would be past the limits of a picture.
  Placement place(Size picture) const;

  Fit fit = Fit::kStretch;
  std::optional<Size> size;     // of the tensor; without one, it has the picture's
  std::optional<Size> scaled;   // what the fit aims at, if that is more than `size`
  int longest_side = kMaxSide;  // for kShortSide and kLine
  bool crops_to_even = false;   // whether half a pixel of offset rounds so, and not down
  Filter filter = Filter::kBilinear;
  Triple padding = {0, 0, 0};  // in levels
  bool is_bgr = false;
  Normalization normalization;
};

}  // namespace linnet::image
