// The header and the index of a LEF or LEFX file, as docs/lef.md lays them out. Errors do not name
// the file.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/lef/coding.h"
#include "formats/lef/provider.h"

namespace linnet::lef {

inline constexpr uint16_t kMajorVersion = 1;
inline constexpr uint16_t kMinorVersion = 0;
inline constexpr uint64_t kHeaderBytes = 64;
inline constexpr uint64_t kAlignment = 64;

// The two formats that share this container.
enum class Family : uint8_t {
  kModel,      // LEF, with the magic LEED
  kExtension,  // LEFX, with the magic LEEX
};

std::string_view magic_of(Family family);

inline uint64_t aligned(uint64_t offset) {
  return (offset + kAlignment - 1) / kAlignment * kAlignment;
}

struct Hash {
  std::array<uint8_t, 16> bytes{};

  static Hash of(std::string_view content);  // XXH3-128
  std::string to_string() const;             // 32 hexadecimal digits

  bool operator==(const Hash&) const = default;
};

struct Header {
  // A reader must know each of the low 16 flags that is set, and may ignore the others.
  static constexpr uint32_t kUsesZstd = 1;
  static constexpr uint32_t kRequiredFlags = 0xFFFF;

  Family family = Family::kModel;
  uint16_t major_version = kMajorVersion;
  uint16_t minor_version = kMinorVersion;
  uint32_t flags = 0;
  uint32_t index_crc = 0;
  uint64_t index_offset = 0;
  uint64_t index_size = 0;  // the file ends with it
  int64_t timestamp = 0;    // seconds since 1970
  Hash hash;                // of the content, without the metadata

  uint64_t file_size() const { return index_offset + index_size; }

  // `start` has the first bytes of a file of `size`, all of the header if there are that many.
  static Header parse(std::string_view start, uint64_t size, Family family);
  std::string serialize() const;
};

// A run of the file's bytes. Names are unique within a kind.
struct Entry {
  // A newer minor version may have others.
  enum class Kind : uint8_t { kTensor = 1, kFile, kGraph, kOnnxGraph, kDictionary };
  enum class Compression : uint8_t { kNone, kZstd, kZstdWithDictionary };

  Kind kind = Kind::kFile;
  std::string name;
  uint64_t offset = 0;
  uint64_t stored_size = 0;
  uint64_t size = 0;  // of the content, once it is decompressed
  uint32_t crc = 0;   // of the stored bytes
  Compression compression = Compression::kNone;
  uint8_t shuffle = 1;  // the size of the words whose bytes were sorted by position

  // For tensors.
  DType dtype = DType::kU8;
  Shape shape;
  Coding coding;
  uint64_t origin = 0;

  std::string label() const;       // "the tensor 'dec.conv_pre.weight'"
  uint64_t expanded_size() const;  // the most memory that one form of it takes
};

struct Index {
  Metadata metadata;
  std::vector<Entry> entries;  // in the order of their bytes

  // Checks the CRC, the layout and the limits.
  static Index parse(std::string_view bytes, const Header& header);
  std::string serialize() const;
};

// The most that the entries of a file of this size may expand to, together.
uint64_t expansion_limit(uint64_t file_size);

// `digests` has the Hash of each entry's content.
Hash model_hash(std::span<const Entry> entries, std::span<const Hash> digests);

uint32_t crc32_of(std::string_view bytes, uint32_t so_far = 0);

}  // namespace linnet::lef
