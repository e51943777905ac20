// WebP, by libwebp. Its decoder of animations also reads still pictures.
#include <webp/demux.h>

#include <cstring>

#include "base/library_function.h"
#include "image/codec.h"

namespace linnet::image {
namespace {

constexpr const char* kFormat = "WebP";

struct Library {
  SharedLibrary library{
      {"libwebpdemux.so.2", "libwebpdemux.2.dylib", "libwebpdemux.dll", "libwebpdemux-2.dll"},
      "libwebpdemux2"};
  // NOLINTBEGIN(readability-identifier-naming)
  LINNET_LIBRARY_FUNCTION(WebPDemuxInternal);
  LINNET_LIBRARY_FUNCTION(WebPDemuxDelete);
  LINNET_LIBRARY_FUNCTION(WebPDemuxGetI);
  LINNET_LIBRARY_FUNCTION(WebPDemuxGetChunk);
  LINNET_LIBRARY_FUNCTION(WebPDemuxReleaseChunkIterator);
  LINNET_LIBRARY_FUNCTION(WebPAnimDecoderNewInternal);
  LINNET_LIBRARY_FUNCTION(WebPAnimDecoderGetNext);
  LINNET_LIBRARY_FUNCTION(WebPAnimDecoderDelete);
  // NOLINTEND(readability-identifier-naming)
};

const Library& api() {
  static const Library functions;
  return functions;
}

WebPData data_of(std::string_view bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

Image first_frame(std::string_view bytes, Size size) {
  Image image(size);  // first, since this checks that there is the memory
  const WebPData data = data_of(bytes);
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      api().WebPAnimDecoderNewInternal(&data, nullptr, WEBP_DEMUX_ABI_VERSION),
      api().WebPAnimDecoderDelete);
  uint8_t* frame = nullptr;  // RGBA, which the decoder owns
  int time = 0;
  if (!decoder || api().WebPAnimDecoderGetNext(decoder.get(), &frame, &time) == 0) {
    fail_damaged(kFormat, "its pixels cannot be decoded");
  }
  const size_t row_bytes = sizeof(Pixel) * size.width;
  for (int y = 0; y < size.height; ++y) {
    std::memcpy(image.row(y), frame + y * row_bytes, row_bytes);
    lay_on_white(image.row(y), size.width);
  }
  return image;
}

}  // namespace

Codec open_webp(std::string_view bytes) {
  constexpr uint64_t kUncountedBytes = 8;  // "RIFF" and the length
  if (bytes.size() < __builtin_bswap32(big_endian(bytes, 4, 4)) + kUncountedBytes) {
    fail_cut_off(kFormat);
  }
  const WebPData data = data_of(bytes);
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(
      api().WebPDemuxInternal(&data, 0, nullptr, WEBP_DEMUX_ABI_VERSION), api().WebPDemuxDelete);
  if (!chunks) fail_damaged(kFormat, "its chunks make no picture");

  Codec codec = {{static_cast<int>(api().WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH)),
                  static_cast<int>(api().WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT))}};
  WebPChunkIterator exif{};
  if (api().WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
    codec.exif = {reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size};
  }
  api().WebPDemuxReleaseChunkIterator(&exif);
  codec.decode = [bytes, size = codec.size] { return first_frame(bytes, size); };
  return codec;
}

}  // namespace linnet::image
