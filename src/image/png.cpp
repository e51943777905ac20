// PNG, by libpng.
#include "image/png.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/library_function.h"
#include "image/codec.h"

namespace linnet::image {
namespace {

constexpr const char* kFormat = "PNG";
constexpr size_t kSignatureBytes = 8;

struct Library {
  SharedLibrary library{
      {"libpng16.so.16", "libpng16.so", "libpng16.16.dylib", "libpng16.dll", "libpng16-16.dll"},
      "libpng16-16"};
  LINNET_LIBRARY_FUNCTION(png_create_read_struct);
  LINNET_LIBRARY_FUNCTION(png_create_info_struct);
  LINNET_LIBRARY_FUNCTION(png_destroy_read_struct);
  LINNET_LIBRARY_FUNCTION(png_get_error_ptr);
  LINNET_LIBRARY_FUNCTION(png_set_read_fn);
  LINNET_LIBRARY_FUNCTION(png_set_keep_unknown_chunks);
  LINNET_LIBRARY_FUNCTION(png_read_info);
  LINNET_LIBRARY_FUNCTION(png_set_expand);
  LINNET_LIBRARY_FUNCTION(png_set_strip_16);
  LINNET_LIBRARY_FUNCTION(png_set_gray_to_rgb);
  LINNET_LIBRARY_FUNCTION(png_set_add_alpha);
  LINNET_LIBRARY_FUNCTION(png_set_interlace_handling);
  LINNET_LIBRARY_FUNCTION(png_read_update_info);
  LINNET_LIBRARY_FUNCTION(png_read_image);
  LINNET_LIBRARY_FUNCTION(png_image_write_to_memory);
};

const Library& api() {
  static const Library functions;
  return functions;
}

// Goes to the last chunk, so a cut-off file is found without decoding any of it.
Codec survey(std::string_view bytes) {
  constexpr size_t kFrameBytes = 12;  // a length and a type before the content, and a check after
  Codec codec;
  for (size_t at = kSignatureBytes;;) {
    const size_t length = big_endian(bytes, at, 4);
    if (bytes.size() - at < kFrameBytes + uint64_t{length}) fail_cut_off(kFormat);
    const std::string_view type = bytes.substr(at + 4, 4);
    const std::string_view content = bytes.substr(at + 8, length);
    if (at == kSignatureBytes) {
      if (type != "IHDR") fail_damaged(kFormat, "it does not begin with a header");
      const uint32_t width = big_endian(content, 0, 4);
      const uint32_t height = big_endian(content, 4, 4);
      check_size(width, height);
      codec.size = {static_cast<int>(width), static_cast<int>(height)};
    }
    if (type == "eXIf") codec.exif = content;
    if (type == "IEND") return codec;
    at += kFrameBytes + length;
  }
}

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : rest_(bytes),
        state_(api().png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave,
                                            [](png_structp, png_const_charp) {})),
        info_(api().png_create_info_struct(state_)) {}
  ~Reader() { api().png_destroy_read_struct(&state_, &info_, nullptr); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  Image read(Size size) {
    if (info_ == nullptr) throw std::bad_alloc();
    Image image(size);
    std::vector<png_bytep> rows(size.height);
    for (int y = 0; y < size.height; ++y) rows[y] = reinterpret_cast<png_bytep>(image.row(y));
    if (!ends_normally(landing_, [&] { decode(rows.data()); })) {
      fail_damaged(kFormat, message_.data());
    }
    for (int y = 0; y < size.height; ++y) lay_on_white(image.row(y), size.width);
    return image;
  }

 private:
  static Reader& owner(png_structp state) {
    return *static_cast<Reader*>(api().png_get_error_ptr(state));
  }

  [[noreturn]] static void leave(png_structp state, png_const_charp message) {
    Reader& self = owner(state);
    std::string_view(message).copy(self.message_.data(), self.message_.size() - 1);
    std::longjmp(self.landing_, 1);  // NOLINT(cert-err52-cpp)
  }

  static void take_bytes(png_structp state, png_bytep target, size_t count) {
    std::string_view& rest = owner(state).rest_;
    if (count > rest.size()) leave(state, "its data ends early");
    std::memcpy(target, rest.data(), count);
    rest.remove_prefix(count);
  }

  void decode(png_bytepp rows) {
    api().png_set_read_fn(state_, this, take_bytes);
    // Texts and profiles are compressed, and could take any time.
    api().png_set_keep_unknown_chunks(state_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    api().png_read_info(state_, info_);
    api().png_set_expand(state_);
    api().png_set_strip_16(state_);
    api().png_set_gray_to_rgb(state_);
    api().png_set_add_alpha(state_, 0xFFFF, PNG_FILLER_AFTER);
    api().png_set_interlace_handling(state_);
    api().png_read_update_info(state_, info_);
    api().png_read_image(state_, rows);
  }

  std::string_view rest_;
  std::jmp_buf landing_{};
  std::array<char, 200> message_{};
  png_structp state_;
  png_infop info_;
};

}  // namespace

Codec open_png(std::string_view bytes) {
  Codec codec = survey(bytes);
  codec.decode = [bytes, size = codec.size] { return Reader(bytes).read(size); };
  return codec;
}

std::string encode_png(const Image& image) {
  const Size size = image.size();
  std::vector<Colour> colours(size.area());
  image.copy_colours(colours.data());
  constexpr int64_t kLargeArea = 1 << 21;  // which would take seconds to compress well
  png_image header = {.version = PNG_IMAGE_VERSION,
                      .width = static_cast<png_uint_32>(size.width),
                      .height = static_cast<png_uint_32>(size.height),
                      .format = PNG_FORMAT_RGB,
                      .flags = size.area() > kLargeArea ? PNG_IMAGE_FLAG_FAST : 0U};
  png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string file(length, '\0');
  if (api().png_image_write_to_memory(&header, file.data(), &length, 0, colours.data(), 0,
                                      nullptr) == 0) {
    fail(ErrorCode::kRuntime, "libpng could not encode the picture: {}", &header.message[0]);
  }
  file.resize(length);
  return file;
}

void require_png() { api(); }

}  // namespace linnet::image
