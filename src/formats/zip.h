#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

inline constexpr std::string_view kZipMagic = "PK\x03\x04";

// Its views are into the archive.
struct ZipMember {
  static constexpr uint16_t kStored = 0;
  static constexpr uint16_t kDeflated = 8;

  std::string_view name;
  std::string_view stored;
  uint16_t method = kStored;
  bool is_encrypted = false;
  uint32_t size = 0;  // of its content
  uint32_t crc32 = 0;

  // Throws if it is damaged, or larger than `max_bytes`.
  std::string content(size_t max_bytes) const;
};

// Of an archive below 4 GiB.
std::vector<ZipMember> zip_members(std::string_view zip);

}  // namespace linnet
