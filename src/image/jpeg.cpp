// JPEG, by libjpeg-turbo.
#include <cstdio>  // jpeglib.h needs this first
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/library_function.h"
#include "image/codec.h"
#include "kernels/pixels.h"

namespace linnet::image {
namespace {

constexpr const char* kFormat = "JPEG";
constexpr int kMaxScans = 500;  // each may visit every block, however few its bytes
// Chroma is interpolated differently at the edge of a crop, so the crop is this much wider.
constexpr int kCropMargin = 16;

enum Marker : uint8_t {
  kFirstRestart = 0xD0,
  kStartOfImage = 0xD8,
  kEndOfImage = 0xD9,
  kStartOfScan = 0xDA,
  kExif = 0xE1,
  kPrefix = 0xFF,
};

struct Library {
  SharedLibrary library =
      JPEG_LIB_VERSION >= 80
          ? SharedLibrary({"libjpeg.so.8", "libjpeg.8.dylib", "libjpeg-8.dll", "jpeg8.dll"},
                          "libjpeg-dev")
          : SharedLibrary({"libjpeg.so.62", "libjpeg.62.dylib", "libjpeg-62.dll", "jpeg62.dll"},
                          "libjpeg-dev");
  LINNET_LIBRARY_FUNCTION(jpeg_std_error);
  LINNET_LIBRARY_FUNCTION(jpeg_CreateDecompress);  // NOLINT(readability-identifier-naming)
  LINNET_LIBRARY_FUNCTION(jpeg_destroy_decompress);
  LINNET_LIBRARY_FUNCTION(jpeg_mem_src);
  LINNET_LIBRARY_FUNCTION(jpeg_read_header);
  LINNET_LIBRARY_FUNCTION(jpeg_start_decompress);
  LINNET_LIBRARY_FUNCTION(jpeg_crop_scanline);
  LINNET_LIBRARY_FUNCTION(jpeg_skip_scanlines);
  LINNET_LIBRARY_FUNCTION(jpeg_read_scanlines);
};

const Library& api() {
  static const Library functions;
  return functions;
}

struct Segments {
  std::string_view exif;
  int scans = 0;
};

// Goes to the end marker, so a cut-off file is found without decoding any of it.
Segments survey(std::string_view bytes) {
  Segments found;
  for (size_t at = 0;;) {
    at = bytes.find(static_cast<char>(kPrefix), at);
    if (at == std::string_view::npos || ++at == bytes.size()) fail_cut_off(kFormat);
    const auto marker = static_cast<uint8_t>(bytes[at]);
    if (marker == kEndOfImage) return found;
    const bool has_length =
        marker > 1 && marker != kPrefix && (marker < kFirstRestart || marker > kStartOfImage);
    if (!has_length) continue;
    const size_t length = std::max(big_endian(bytes, ++at, 2), 2U);
    if (at + length > bytes.size()) fail_cut_off(kFormat);
    const std::string_view content = bytes.substr(at + 2, length - 2);
    if (marker == kExif && found.exif.empty() && content.starts_with("Exif")) found.exif = content;
    if (marker == kStartOfScan) ++found.scans;
    at += length;
  }
}

// The inks are stored inverted, as Adobe's programs write them and all others read them.
void inks_to_light(Pixel* pixels, int count) {
  for (Pixel* pixel = pixels; pixel != pixels + count; ++pixel) {
    const auto light = [&](unsigned ink) {
      return static_cast<uint8_t>((level_of(*pixel, ink) * level_of(*pixel, 3) + 127) / 255);
    };
    *pixel = pixel_of({light(0), light(1), light(2)});
  }
}

class Decompressor {
 public:
  Decompressor() {
    state_.err = api().jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = hear_warning;
  }
  ~Decompressor() { api().jpeg_destroy_decompress(&state_); }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  Size read_header(std::string_view bytes) {
    call([&] {
      api().jpeg_CreateDecompress(&state_, JPEG_LIB_VERSION, sizeof state_);
      api().jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
      api().jpeg_read_header(&state_, TRUE);
    });
    return {static_cast<int>(state_.image_width), static_cast<int>(state_.image_height)};
  }

  void scan(Rect region, const RowSink& sink) {
    const bool has_inks = state_.out_color_space == JCS_CMYK;
    if (!has_inks) state_.out_color_space = JCS_EXT_RGBX;
    JDIMENSION left = std::max(region.left - kCropMargin, 0);
    JDIMENSION width =
        std::min<JDIMENSION>(region.right() + kCropMargin, state_.image_width) - left;
    call([&] {
      api().jpeg_start_decompress(&state_);
      api().jpeg_crop_scanline(&state_, &left, &width);  // which widens it to whole blocks
      if (region.top > 0) api().jpeg_skip_scanlines(&state_, region.top);
    });

    const Image band({static_cast<int>(width), kernels::kBandPixels});
    std::array<JSAMPROW, kernels::kBandPixels> rows{};
    for (int y = 0; y < kernels::kBandPixels; ++y)
      rows[y] = reinterpret_cast<JSAMPROW>(band.row(y));
    for (int top = region.top; top < region.bottom(); top += kernels::kBandPixels) {
      const int count = std::min(region.bottom() - top, kernels::kBandPixels);
      read_rows(rows.data(), count);
      for (int y = 0; has_inks && y < count; ++y) inks_to_light(band.row(y), band.size().width);
      sink({band.row(0) + (region.left - left), band.stride(), top, count});
    }
  }

 private:
  [[noreturn]] static void leave(j_common_ptr state) {
    std::longjmp(static_cast<Decompressor*>(state->client_data)->landing_, 1);  // NOLINT(cert-*)
  }

  // After these the library would go on with made-up blocks. Its other warnings lose nothing.
  static void hear_warning(j_common_ptr state, int level) {
    constexpr auto kLosses =
        std::to_array<int>({JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_JPEG_EOF, JWRN_MUST_RESYNC});
    if (level < 0 && std::ranges::count(kLosses, state->err->msg_code) > 0) leave(state);
  }

  template <typename Calls>
  void call(const Calls& calls) {
    if (ends_normally(landing_, calls)) return;
    if (errors_.msg_code == JERR_BAD_PRECISION || errors_.msg_code == JERR_SOF_UNSUPPORTED) {
      fail(ErrorCode::kNotImplemented, "it is a lossless or 12-bit JPEG; convert it to PNG");
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), message.data());
    fail_damaged(kFormat, message.data());
  }

  void read_rows(JSAMPROW* rows, JDIMENSION count) {
    call([&] {
      for (JDIMENSION done = 0; done < count;) {
        done += api().jpeg_read_scanlines(&state_, rows + done, count - done);
      }
    });
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf landing_{};
};

}  // namespace

Codec open_jpeg(std::string_view bytes) {
  const Segments segments = survey(bytes);
  if (segments.scans > kMaxScans) {
    fail(ErrorCode::kInvalidArgument, "it has {} scans, and the limit is {}", segments.scans,
         kMaxScans);
  }
  const auto scan = [bytes](Rect region, const RowSink& sink) {
    Decompressor decompressor;
    decompressor.read_header(bytes);
    decompressor.scan(region, sink);
  };
  return {.size = Decompressor().read_header(bytes),
          .exif = segments.exif,
          .scan = scan,
          .skips_cheaply = segments.scans == 1};
}

}  // namespace linnet::image
