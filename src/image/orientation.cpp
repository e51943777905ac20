#include "image/orientation.h"

#include <algorithm>
#include <array>

namespace linnet::image {
namespace {

// For EXIF's values from 1 on.
constexpr std::array<Orientation, 8> kOrientations = {{{false, false, false},
                                                       {true, false, false},
                                                       {true, true, false},
                                                       {false, true, false},
                                                       {false, false, true},
                                                       {false, true, true},
                                                       {true, true, true},
                                                       {true, false, true}}};

// From the first directory of a TIFF structure; 0 if it has none.
uint32_t stated_value(std::string_view tiff) {
  constexpr uint32_t kTag = 0x0112;
  constexpr uint32_t kLongType = 4;
  constexpr size_t kEntryBytes = 12;  // a tag, a type, a count and a value
  const bool is_little = tiff.starts_with("II");
  if (!is_little && !tiff.starts_with("MM")) return 0;
  const auto number = [&](size_t offset, size_t count) {
    const uint32_t value = big_endian(tiff, offset, count);
    return is_little ? __builtin_bswap32(value) >> (32 - 8 * count) : value;
  };
  size_t entry = size_t{number(4, 4)} + 2;
  for (uint32_t left = number(entry - 2, 2); left > 0; --left, entry += kEntryBytes) {
    if (entry + kEntryBytes > tiff.size()) break;
    if (number(entry, 2) == kTag)
      return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 0;
}

}  // namespace

Orientation Orientation::from_exif(std::string_view exif) {
  constexpr size_t kLabelBytes = 6;
  if (exif.starts_with("Exif")) exif.remove_prefix(std::min(kLabelBytes, exif.size()));
  const uint32_t value = stated_value(exif);
  return value >= 1 && value <= kOrientations.size() ? kOrientations[value - 1] : Orientation();
}

Size Orientation::displayed(Size stored) const {
  return swaps_axes ? Size{stored.height, stored.width} : stored;
}

void Orientation::place(const Rows& rows, const Image& target) const {
  const Size stored = displayed(target.size());
  const auto place_of = [](int index, int count, bool is_reversed) {
    return is_reversed ? count - 1 - index : index;
  };
  if (!swaps_axes) {
    for (int row = 0; row < rows.count; ++row) {
      const Pixel* in = rows.pixels + row * rows.stride;
      Pixel* out = target.row(place_of(rows.top + row, stored.height, reverses_y));
      reverses_x ? std::reverse_copy(in, in + stored.width, out)
                 : std::copy_n(in, stored.width, out);
    }
    return;
  }
  const int64_t step = reverses_y ? -1 : 1;
  for (int x = 0; x < stored.width; ++x) {
    Pixel* out = target.row(place_of(x, stored.width, reverses_x)) +
                 place_of(rows.top, stored.height, reverses_y);
    for (int row = 0; row < rows.count; ++row) out[row * step] = rows.pixels[row * rows.stride + x];
  }
}

}  // namespace linnet::image
