// What each file format provides.
#pragma once

#include <csetjmp>
#include <functional>
#include <string_view>

#include "image/image.h"

namespace linnet::image {

// Some rows of a region. `pixels` is the first of them, at the region's left edge.
struct Rows {
  const Pixel* pixels = nullptr;
  int64_t stride = 0;
  int top = 0;
  int count = 0;
};

using RowSink = std::function<void(const Rows&)>;

// A file whose header has been checked. It is immutable, and does not own the bytes. All is as
// stored, before any orientation. Errors do not name the file.
struct Codec {
  Size size;
  std::string_view exif;  // may be empty

  // Each format has one of these two. `scan` gives the rows in order, and several threads may each
  // scan a part.
  std::function<Image()> decode;
  std::function<void(Rect region, const RowSink&)> scan;
  bool skips_cheaply = false;  // whether rows above the region cost `scan` less than its own
};

Codec open_jpeg(std::string_view bytes);
Codec open_png(std::string_view bytes);
Codec open_webp(std::string_view bytes);

[[noreturn]] void fail_cut_off(std::string_view format);
[[noreturn]] void fail_damaged(std::string_view format, std::string_view cause);

// Of up to four bytes, or of as many as there are.
uint32_t big_endian(std::string_view bytes, size_t offset, size_t count);

// The C libraries report an error by a jump. False if `calls` ended so. While it is inside the
// library, it may hold no object that has a destructor.
template <typename Calls>
bool ends_normally(std::jmp_buf& landing, const Calls& calls) {
  if (setjmp(landing) != 0) return false;  // NOLINT(cert-err52-cpp)
  calls();
  return true;
}

}  // namespace linnet::image
