#include "fuzz/checksums.h"

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "formats/lef/index.h"

namespace linnet::fuzz {
namespace {

// A file's fields, where those outside it are 0 and cannot be set.
struct Fields {
  std::string bytes;

  bool holds(uint64_t offset, uint64_t size) const {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  }

  template <typename T>
  uint64_t get(uint64_t offset) const {
    T value = 0;
    if (holds(offset, sizeof(T))) std::memcpy(&value, &bytes[offset], sizeof(T));
    return value;
  }

  template <typename T>
  void set(uint64_t offset, T value) {
    if (holds(offset, sizeof(T))) std::memcpy(&bytes[offset], &value, sizeof(T));
  }

  void set_crc(uint64_t offset, uint64_t start, uint64_t size) {
    if (holds(start, size)) set(offset, lef::crc32_of(std::string_view(bytes).substr(start, size)));
  }

  uint64_t after_text(uint64_t offset) const { return offset + 4 + get<uint32_t>(offset); }
};

}  // namespace

// The offsets are those of docs/lef.md.
std::string with_lef_checksums(std::string_view file) {
  Fields fields = {std::string(file)};
  const uint64_t index = fields.get<uint64_t>(16);
  if (fields.holds(index, 4)) {
    uint64_t at = index + 4;
    for (auto pairs = fields.get<uint32_t>(index); pairs > 0 && at < file.size(); --pairs) {
      at = fields.after_text(fields.after_text(at));
    }
    for (at += 4; at < file.size(); at = fields.after_text(at)) {
      fields.set_crc(at + 36, fields.get<uint64_t>(at + 4), fields.get<uint64_t>(at + 12));
    }
    fields.set<uint64_t>(24, file.size() - index);
    fields.set_crc(12, index, file.size() - index);
  }
  fields.set_crc(60, 0, 60);
  return fields.bytes;
}

std::string with_zip_checksums(std::string_view file) {
  constexpr std::string_view kEntry = "PK\x01\x02";  // of the central directory
  Fields fields = {std::string(file)};
  for (size_t at = file.find(kEntry); at != std::string::npos; at = file.find(kEntry, at + 1)) {
    if (fields.get<uint16_t>(at + 10) != 0) continue;
    const uint64_t header = fields.get<uint32_t>(at + 42);
    const uint64_t start =
        header + 30 + fields.get<uint16_t>(header + 26) + fields.get<uint16_t>(header + 28);
    fields.set_crc(at + 16, start, fields.get<uint32_t>(at + 20));
  }
  return fields.bytes;
}

}  // namespace linnet::fuzz
