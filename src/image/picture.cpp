#include "image/picture.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory_limit.h"
#include "base/os/file.h"
#include "base/throwing_loop.h"
#include "kernels/pixels.h"

namespace linnet::image {
namespace {

using namespace std::string_view_literals;
using kernels::kBandPixels;

struct Format {
  std::string_view mark;
  size_t offset = 0;
  const char* what = "";  // for one that is not read
  Codec (*open)(std::string_view) = nullptr;
};

constexpr size_t kMarkedBytes = 32;
constexpr auto kFormats = std::to_array<Format>({
    {.mark = "\xFF\xD8\xFF", .open = open_jpeg},
    {.mark = "\x89PNG\r\n\x1A\n", .open = open_png},
    {.mark = "WEBP", .offset = 8, .open = open_webp},
    {"GIF8", 0, "a GIF file"},
    {"BM", 0, "a BMP file"},
    {"II*\0"sv, 0, "a TIFF file"},
    {"MM\0*"sv, 0, "a TIFF file"},
    {"ftypavi", 4, "an AVIF file"},
    {"ftyphei", 4, "a HEIC file"},
    {"ftypmif", 4, "a HEIC file"},
    {"%PDF", 0, "a PDF file"},
    {"<", 0, "a web page or other markup"},
    {"version https://git-lfs", 0, "a Git LFS pointer"},
});

const Format* format_of(std::string_view bytes) {
  const auto* found = std::ranges::find_if(kFormats, [&](const Format& format) {
    return bytes.substr(std::min(format.offset, bytes.size())).starts_with(format.mark);
  });
  return found != kFormats.end() ? found : nullptr;
}

template <typename Work>
auto naming(const std::string& name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(name);
  }
}

void check_file_size(uint64_t bytes) {
  if (bytes > kMaxFileBytes) fail(ErrorCode::kInvalidArgument, "it is over 1 GiB, the limit");
}

Codec open_codec(std::string_view bytes) {
  if (bytes.empty()) fail(ErrorCode::kInvalidArgument, "it is empty");
  const Format* format = format_of(bytes);
  if (format == nullptr || format->open == nullptr) {
    fail(ErrorCode::kInvalidArgument, "it is {}; give a PNG, JPEG or WebP file",
         format != nullptr ? format->what : "not a picture that Linnet reads");
  }
  check_file_size(bytes.size());
  Codec codec = format->open(bytes);
  check_size(codec.size.width, codec.size.height);
  return codec;
}

// It stops as soon as it has enough to refuse the file.
std::string read_file(const std::filesystem::path& file) {
  constexpr size_t kFirstBytes = 1 << 14;
  const auto fail_reading = [&] {
    fail(ErrorCode::kIo, "cannot read {}: {}", file.string(), system_message(errno));
  };
  const Descriptor input(os::open_file(file, os::OpenMode::kRead));
  const auto status = input ? os::status_of(input.get()) : std::nullopt;
  if (!status) fail_reading();
  std::string bytes(kFirstBytes, '\0');
  size_t filled = 0;
  while (filled <= kMaxFileBytes && (filled < kMarkedBytes || is_picture(bytes))) {
    if (filled == bytes.size()) {
      naming(file.string(), [&] { check_file_size(status->size); });
      const size_t wanted =
          std::max<size_t>(2 * filled, std::min<uint64_t>(status->size, kMaxFileBytes) + 1);
      check_memory_for(std::min(wanted, kMaxFileBytes));
      bytes.resize(std::min(wanted, kMaxFileBytes + 1));
    }
    const int64_t count =
        os::read_some(input.get(), std::as_writable_bytes(std::span(bytes)).subspan(filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_reading();
    filled += std::max<int64_t>(count, 0);
  }
  bytes.resize(filled);
  return bytes;
}

// A thread must still undo the entropy coding of all rows above its own, so each later one takes
// fewer, and they finish together.
std::vector<Rect> stripes_of(Rect region, int threads) {
  constexpr double kShrinkage = 0.5;  // what skipping a row saves
  constexpr int64_t kLeastArea = 1 << 17;
  const int count = region.size().area() < kLeastArea ? 1 : std::min(threads, 3);
  std::vector<Rect> stripes;
  Rect stripe = region;
  for (int index = 1; index <= count; ++index) {
    const double share = (1 - std::pow(kShrinkage, index)) / (1 - std::pow(kShrinkage, count));
    const int rows = static_cast<int>(share * region.height) / kBandPixels * kBandPixels;
    stripe.height = region.top + (index == count ? region.height : rows) - stripe.top;
    if (stripe.height > 0) stripes.push_back(stripe);
    stripe.top = stripe.bottom();
  }
  return stripes;
}

void scan_image(const Image& image, Rect region, ThreadPool* pool, const Picture::BandSink& sink) {
  const int bands = (region.height + kBandPixels - 1) / kBandPixels;
  for_each_or_throw(pool, bands, [&](int64_t band, int thread) {
    const int top = region.top + static_cast<int>(band) * kBandPixels;
    sink({image.row(top) + region.left, image.stride(), top,
          std::min(kBandPixels, region.bottom() - top)},
         thread);
  });
}

}  // namespace

bool is_picture(std::string_view bytes) {
  const Format* format = format_of(bytes);
  return format != nullptr && format->open != nullptr;
}

Picture Picture::open(const std::filesystem::path& file) {
  return of_bytes(read_file(file), file.string());
}

Picture Picture::of_bytes(std::string bytes, std::string name) {
  Picture picture;
  picture.name_ = std::move(name);
  picture.bytes_ = std::make_shared<const std::string>(std::move(bytes));
  picture.codec_ = naming(picture.name_, [&] { return open_codec(*picture.bytes_); });
  picture.orientation_ = Orientation::from_exif(picture.codec_.exif);
  picture.size_ = picture.orientation_.displayed(picture.codec_.size);
  return picture;
}

Image Picture::pixels(ThreadPool* pool) const {
  if (pixels_) return *pixels_;
  return naming(name_, [&] {
    if (codec_.decode && orientation_.is_upright()) return codec_.decode();
    Image displayed(size_);
    scan_stored({0, 0, codec_.size.width, codec_.size.height}, pool,
                [&](const Rows& rows, int) { orientation_.place(rows, displayed); });
    return displayed;
  });
}

void Picture::scan(Rect region, ThreadPool* pool, const BandSink& sink) const {
  if (pixels_ || !orientation_.is_upright()) return scan_image(pixels(pool), region, pool, sink);
  naming(name_, [&] { scan_stored(region, pool, sink); });
}

void Picture::scan_stored(Rect region, ThreadPool* pool, const BandSink& sink) const {
  if (codec_.decode) return scan_image(codec_.decode(), region, pool, sink);
  const std::vector<Rect> stripes =
      stripes_of(region, pool != nullptr && codec_.skips_cheaply ? pool->size() : 1);
  for_each_or_throw(pool, std::ssize(stripes), [&](int64_t index, int thread) {
    codec_.scan(stripes[index], [&](const Rows& rows) { sink(rows, thread); });
  });
}

}  // namespace linnet::image
