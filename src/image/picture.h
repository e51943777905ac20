// A picture as it is displayed, from a file or from pixels. See docs/images.md.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "image/codec.h"
#include "image/orientation.h"

namespace linnet {
class ThreadPool;
}  // namespace linnet

namespace linnet::image {

inline constexpr size_t kMaxFileBytes = size_t{1} << 30;

// Whether a file begins as a PNG, JPEG or WebP file does.
bool is_picture(std::string_view bytes);

// A file stays encoded, so that each use decodes just what it needs. It is immutable, and cheap to
// copy. Errors begin with name(). Each `pool` may be null.
class Picture {
 public:
  static Picture open(const std::filesystem::path& file);  // which may be a pipe
  static Picture of_bytes(std::string bytes, std::string name);
  Picture(const Image& pixels, std::string name)
      : name_(std::move(name)), size_(pixels.size()), pixels_(pixels) {}

  const std::string& name() const { return name_; }
  Size size() const { return size_; }

  // Those that it was made of, if it was.
  Image pixels(ThreadPool* pool = nullptr) const;

  // Gives each row of the region once, at most a band at a time, in any order. Calls at the same
  // time have different numbers, below the pool's size.
  using BandSink = std::function<void(const Rows& rows, int thread)>;
  void scan(Rect region, ThreadPool* pool, const BandSink& sink) const;

 private:
  Picture() = default;

  void scan_stored(Rect region, ThreadPool* pool, const BandSink& sink) const;

  std::string name_;
  Size size_;
  std::optional<Image> pixels_;  // or else all that follows
  std::shared_ptr<const std::string> bytes_;
  Codec codec_;
  Orientation orientation_;
};

}  // namespace linnet::image
