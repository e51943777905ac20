#include "audio/canvas.h"

#include <png.h>

#include <algorithm>

#include "audio/library_function.h"
#include "base/error.h"

namespace linnet {
namespace {

struct Png {
  SharedLibrary library{{"libpng16.so.16", "libpng16.so"}, "libpng16-16"};
  LINNET_LIBRARY_FUNCTION(png_image_write_to_memory);
};

const Png& api() {
  static const Png functions;
  return functions;
}

constexpr int kGlyphWidth = 5;
constexpr int kGlyphHeight = 7;
constexpr int kAdvance = kGlyphWidth + 1;
constexpr int kDot = 2;  // pixels

constexpr std::string_view kLetters = "0123456789.-BHcdeklnosvz";
constexpr size_t kLettersInStrip = 12;

// clang-format off
constexpr std::string_view kFont =
    " ###    #    ###   ###     #  #####   ##  #####  ###   ###              "
    "#   #  ##   #   # #   #   ##  #      #        # #   # #   #             "
    "#   #   #       #     #  # #  ####  #        #  #   # #   #             "
    "#   #   #      #    ##  #  #      # ####     #   ###   ####        #### "
    "#   #   #     #       # #####     # #   #   #   #   #     #             "
    "#   #   #    #    #   #    #  #   # #   #   #   #   #    #              "
    " ###   ###  #####  ###     #   ###   ###    #    ###   ##     #         "

    "####  #   #           #       #      ##                                 "
    "#   # #   #           #       #       #                                 "
    "#   # #   #  ####  ####  ###  #  #    #   ####   ###   #### #   # ##### "
    "####  ##### #     #   # #   # # #     #   #   # #   # #     #   #    #  "
    "#   # #   # #     #   # ##### ##      #   #   # #   #  ###  #   #   #   "
    "#   # #   # #     #   # #     # #     #   #   # #   #     #  # #   #    "
    "####  #   #  ####  ####  #### #  #   ###  #   #  ###  ####    #   ##### ";
// clang-format on
static_assert(kFont.size() == kLetters.size() * kAdvance * kGlyphHeight);

bool has_dot(char letter, int row, int column) {
  const size_t index = kLetters.find(letter);
  if (index == std::string_view::npos) return false;
  const size_t line = index / kLettersInStrip * kGlyphHeight + row;
  return kFont[(line * kLettersInStrip + index % kLettersInStrip) * kAdvance + column] == '#';
}

}  // namespace

void Canvas::require_png() { api(); }

Canvas::Canvas(int width, int height, Colour background)
    : width_(width), height_(height), pixels_(width * height, background) {}

void Canvas::fill(const Box& box, Colour colour) {
  for (int y = std::max(box.top, 0); y < std::min(box.bottom(), height_); ++y) {
    for (int x = std::max(box.left, 0); x < std::min(box.right(), width_); ++x) {
      pixels_[y * width_ + x] = colour;
    }
  }
}

void Canvas::write(std::string_view text, int x, int y, Align align, Colour colour) {
  const int width = (static_cast<int>(text.size()) * kAdvance - 1) * kDot;
  if (align != Align::kLeft) x -= align == Align::kRight ? width : width / 2;
  y -= kGlyphHeight * kDot / 2;
  for (const char letter : text) {
    for (int row = 0; row < kGlyphHeight; ++row) {
      for (int column = 0; column < kGlyphWidth; ++column) {
        if (!has_dot(letter, row, column)) continue;
        fill({x + column * kDot, y + row * kDot, kDot, kDot}, colour);
      }
    }
    x += kAdvance * kDot;
  }
}

std::vector<std::byte> Canvas::png() const {
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(width_),
                     .height = static_cast<png_uint_32>(height_),
                     .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> file(size);
  if (api().png_image_write_to_memory(&image, file.data(), &size, 0, pixels_.data(), 0, nullptr) ==
      0) {
    fail(ErrorCode::kRuntime, "libpng could not encode the picture: {}", &image.message[0]);
  }
  file.resize(size);
  return file;
}

}  // namespace linnet
