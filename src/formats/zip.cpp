#include "formats/zip.h"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "base/error.h"
#include "base/text_table.h"

namespace linnet {
namespace {

std::string_view part_of(std::string_view zip, size_t offset, size_t size) {
  if (offset > zip.size() || size > zip.size() - offset) {
    fail(ErrorCode::kInvalidArgument, "it is a zip archive that is cut short; download it again");
  }
  return zip.substr(offset, size);
}

template <typename T>
T field_at(std::string_view zip, size_t offset) {
  T value = 0;
  const std::string_view bytes = part_of(zip, offset, sizeof(T));
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

bool inflate_exactly(std::string_view stored, std::string& content) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return libdeflate_deflate_decompress(inflater.get(), stored.data(), stored.size(), content.data(),
                                       content.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

std::string ZipMember::content(size_t max_bytes) const {
  const auto refuse = [&](std::string_view problem) {
    fail(ErrorCode::kInvalidArgument, "{} in the archive {}", on_one_line(name), problem);
  };
  if (is_encrypted) refuse("is encrypted; unpack it first");
  if (method != kStored && method != kDeflated) refuse("is not deflated; unpack it first");
  if (size > max_bytes) {
    refuse(fmt::format("has {}, and the limit is {}", bytes_text(size), bytes_text(max_bytes)));
  }
  std::string bytes = method == kStored ? std::string(stored) : std::string(size, '\0');
  const bool is_whole = method == kStored ? bytes.size() == size : inflate_exactly(stored, bytes);
  if (!is_whole || libdeflate_crc32(0, bytes.data(), bytes.size()) != crc32) {
    refuse("is damaged; download it again");
  }
  return bytes;
}

// The offsets are those of the end record, the central directory and the local headers.
std::vector<ZipMember> zip_members(std::string_view zip) {
  const auto size_at = [&](size_t offset) -> size_t { return field_at<uint16_t>(zip, offset); };
  const size_t end = std::min(zip.rfind("PK\x05\x06"), zip.size());
  size_t entry = field_at<uint32_t>(zip, end + 16);
  std::vector<ZipMember> members;
  for (size_t count = size_at(end + 10); count > 0; --count) {
    const size_t name_size = size_at(entry + 28);
    const size_t header = field_at<uint32_t>(zip, entry + 42);
    const size_t start = header + 30 + size_at(header + 26) + size_at(header + 28);
    members.push_back({.name = part_of(zip, entry + 46, name_size),
                       .stored = part_of(zip, start, field_at<uint32_t>(zip, entry + 20)),
                       .method = field_at<uint16_t>(zip, entry + 10),
                       .is_encrypted = (field_at<uint16_t>(zip, entry + 8) & 1) != 0,
                       .size = field_at<uint32_t>(zip, entry + 24),
                       .crc32 = field_at<uint32_t>(zip, entry + 16)});
    entry += 46 + name_size + size_at(entry + 30) + size_at(entry + 32);
  }
  return members;
}

}  // namespace linnet
