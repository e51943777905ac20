// Leptonica does the decoding. It is opened on first use, since few models need it.
#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

#include "base/shared_library.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;

struct Pix;  // the library's image

struct Leptonica {
  Leptonica() {
    // Failures are told by its results, and not on the user's terminal.
    library.find<void(void (*)(const char*))>("leptSetStderrHandler")([](const char*) {});
  }

  SharedLibrary library{
      {"libleptonica.so.6", "liblept.so.5", "libleptonica.6.dylib", "libleptonica-6.dll"},
      "libleptonica-dev"};
  int (*read_header)(const uint8_t* bytes, size_t size, int* format, int* width, int* height,
                     int* bits, int* samples,
                     int* has_palette) = find<decltype(read_header)>("pixReadHeaderMem");
  Pix* (*read)(const uint8_t* bytes, size_t size) = find<decltype(read)>("pixReadMem");
  Pix* (*to_colour)(Pix* image) = find<decltype(to_colour)>("pixConvertTo32");
  int (*width)(const Pix* image) = find<decltype(width)>("pixGetWidth");
  int (*height)(const Pix* image) = find<decltype(height)>("pixGetHeight");
  uint32_t* (*pixels)(Pix* image) = find<decltype(pixels)>("pixGetData");
  void (*destroy)(Pix** image) = find<decltype(destroy)>("pixDestroy");

  template <typename Pointer>
  Pointer find(const char* name) const {
    return library.find<std::remove_pointer_t<Pointer>>(name);
  }
};

const Leptonica& leptonica() {
  static const Leptonica loaded;
  return loaded;
}

struct Destroy {
  void operator()(Pix* image) const { leptonica().destroy(&image); }
};

using Image = std::unique_ptr<Pix, Destroy>;

// Each pixel is 0xRRGGBBAA, and rows have no gaps. Null if the bytes are not an image.
Image decoded(const TensorView& encoded) {
  constexpr size_t kSignatureBytes = 12;  // the library reads that many unchecked
  // Its numbers for BMP, JPEG, PNG, the kinds of TIFF, PNM, JPEG 2000 and WebP.
  constexpr std::array kFormats = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 14, 15, 17};
  const auto* bytes = encoded.as<const uint8_t>();
  const size_t size = encoded.byte_size();
  int format = 0;
  int width = 0;
  int height = 0;
  int unused = 0;
  if (size < kSignatureBytes ||
      leptonica().read_header(bytes, size, &format, &width, &height, &unused, nullptr, nullptr) !=
          0 ||
      std::ranges::count(kFormats, format) == 0) {
    return nullptr;
  }
  if (int64_t{width} * height > kMaxPixels) {
    fail(ErrorCode::kInvalidArgument, "an image of {} by {} has more than 2^28 pixels, the limit",
         width, height);
  }
  const Image stored(leptonica().read(bytes, size));
  return Image(stored ? leptonica().to_colour(stored.get()) : nullptr);
}

std::string_view pixel_format(const Attributes& attributes) {
  const std::string_view format = attributes.text("pixel_format", "RGB");
  if (format != "RGB" && format != "BGR" && format != "Grayscale") {
    fail(ErrorCode::kModel, "'pixel_format' must be RGB, BGR or Grayscale, not '{}'", format);
  }
  return format;
}

void infer(ShapeRule& rule) {
  if (rule.input(0).dtype != DType::kU8 || rule.input(0).rank() != 1) {
    fail(ErrorCode::kModel, "the input must be a list of uint8");
  }
  const int channels = pixel_format(rule.attributes()) == "Grayscale" ? 1 : 3;
  rule.set_output(0, DType::kU8, {rule.measured_size(), rule.measured_size(), channels});
}

// As the operator is defined, what cannot be decoded is an image without pixels.
void measure(const Call& call, std::span<int64_t> sizes) {
  const Image image = decoded(call.input(0));
  sizes[0] = image ? leptonica().height(image.get()) : 0;
  sizes[1] = image ? leptonica().width(image.get()) : 0;
}

void run(const Call& call) {
  const Image image = decoded(call.input(0));
  if (!image) fail(ErrorCode::kOutOfMemory, "there is not enough memory to decode the image");
  const Shape& shape = call.output().shape;
  const bool is_reversed = pixel_format(call.attributes) == "BGR";
  auto* target = call.output().as<uint8_t>();
  for (const uint32_t pixel : std::span(leptonica().pixels(image.get()), shape[0] * shape[1])) {
    const auto red = static_cast<uint8_t>(pixel >> 24);
    const auto green = static_cast<uint8_t>(pixel >> 16);
    const auto blue = static_cast<uint8_t>(pixel >> 8);
    if (shape.back() == 1) {
      // The luma of BT.601, in 16-bit fractions.
      *target++ = static_cast<uint8_t>((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16);
    } else {
      *target++ = is_reversed ? blue : red;
      *target++ = green;
      *target++ = is_reversed ? red : blue;
    }
  }
}

}  // namespace

void define_image_decoder(OpSet& ops) {
  ops.add({
      .name = "ImageDecoder",
      .attributes = {{"pixel_format"}},
      .profile = {.possible_primitives = {"host_codec"},
                  .pipeline = {"decode", "order channels"},
                  .summary = "Decodes a BMP, JPEG, JPEG 2000, PNG, PNM, TIFF or WebP image."},
      .infer = infer,
      .run = run,
      .measure = measure,
  });
}

}  // namespace linnet::ops
