// The hashes and CRCs of index.h, which keep their libraries' headers to this file.
#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <libdeflate.h>
#include <xxhash.h>

#include <algorithm>

#include "formats/lef/index.h"

namespace linnet::lef {

Hash Hash::of(std::string_view content) {
  XXH128_canonical_t digest;
  XXH128_canonicalFromHash(&digest,
                           XXH3_128bits(content.empty() ? "" : content.data(), content.size()));
  Hash hash;
  std::ranges::copy(digest.digest, hash.bytes.begin());
  return hash;
}

std::string Hash::to_string() const { return fmt::format("{:02x}", fmt::join(bytes, "")); }

uint32_t crc32_of(std::string_view bytes, uint32_t so_far) {
  return bytes.empty() ? so_far : libdeflate_crc32(so_far, bytes.data(), bytes.size());
}

}  // namespace linnet::lef
