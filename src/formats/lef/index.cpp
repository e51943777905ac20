#include "formats/lef/index.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include "base/error.h"
#include "formats/identify.h"

namespace linnet::lef {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie");

constexpr size_t kHeaderCrcOffset = kHeaderBytes - sizeof(uint32_t);
constexpr uint64_t kMaxIndexBytes = uint64_t{1} << 28;
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 48;
constexpr std::string_view kMend = "download or copy the file again";

// Takes fields from the front of some bytes.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(size_t count) {
    if (count > rest_.size()) fail(ErrorCode::kModel, "its index ends in the middle of a field");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  T fixed() {
    T value;
    std::ranges::copy(bytes(sizeof(T)), reinterpret_cast<char*>(&value));
    return value;
  }

  std::string_view text() { return bytes(fixed<uint32_t>()); }

 private:
  std::string_view rest_;
};

template <typename T>
void put(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

void put_text(std::string& bytes, std::string_view text) {
  put(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

template <typename Integers>
void put_list(std::string& bytes, const Integers& integers) {
  put(bytes, static_cast<uint32_t>(integers.end() - integers.begin()));
  for (const int64_t integer : integers) put(bytes, integer);
}

// What an entry is, apart from how it is stored. The model's hash covers this.
void put_description(std::string& bytes, const Entry& entry) {
  put(bytes, entry.kind);
  put_text(bytes, entry.name);
  if (entry.kind != Entry::Kind::kTensor) return;
  put(bytes, static_cast<uint32_t>(onnx_code(entry.dtype)));
  put_list(bytes, entry.shape);
  put_text(bytes, entry.coding.name);
  put_list(bytes, entry.coding.parameters);
}

void read_tensor_description(FieldReader& fields, Entry& entry) {
  const auto code = fields.fixed<uint32_t>();
  const std::optional<DType> dtype = dtype_from_onnx(code);
  if (!dtype) fail(ErrorCode::kNotImplemented, "its element type, number {}, is unknown", code);
  entry.dtype = *dtype;
  for (auto left = fields.fixed<uint32_t>(); left > 0; --left) {
    entry.shape.push_back(fields.fixed<int64_t>());
  }
  entry.shape.checked_elements();
  entry.coding.name = fields.text();
  for (auto left = fields.fixed<uint32_t>(); left > 0; --left) {
    entry.coding.parameters.push_back(fields.fixed<int64_t>());
  }
}

void check_storage(const Entry& entry) {
  if (entry.compression > Entry::Compression::kZstdWithDictionary) {
    fail(ErrorCode::kNotImplemented, "its compression, number {}, is unknown",
         static_cast<int>(entry.compression));
  }
  const bool is_compressed = entry.compression != Entry::Compression::kNone;
  const bool needs_itself = entry.kind == Entry::Kind::kDictionary && is_compressed;
  if (entry.shuffle == 0 || needs_itself ||
      (!is_compressed && (entry.shuffle != 1 || entry.size != entry.stored_size))) {
    fail(ErrorCode::kModel, "its sizes and its compression contradict each other");
  }
}

// A newer minor version may add fields at the end.
Entry read_entry(std::string_view record) {
  FieldReader fields(record);
  Entry entry;
  entry.offset = fields.fixed<uint64_t>();
  entry.stored_size = fields.fixed<uint64_t>();
  entry.size = fields.fixed<uint64_t>();
  entry.origin = fields.fixed<uint64_t>();
  entry.crc = fields.fixed<uint32_t>();
  entry.compression = fields.fixed<Entry::Compression>();
  entry.shuffle = fields.fixed<uint8_t>();
  entry.kind = fields.fixed<Entry::Kind>();
  entry.name = fields.text();
  try {
    if (entry.kind == Entry::Kind::kTensor) read_tensor_description(fields, entry);
    check_storage(entry);
  } catch (const Error& error) {
    throw error.within(entry.label());
  }
  return entry;
}

// The entries must fill the file, so that no byte goes unchecked.
void check_layout(const std::vector<Entry>& entries, const Header& header) {
  uint64_t offset = kHeaderBytes;
  uint64_t room = expansion_limit(header.file_size());
  for (const Entry& entry : entries) {
    if (entry.offset != offset || entry.stored_size > header.index_offset - offset) {
      fail(ErrorCode::kModel, "{} does not lie where it should", entry.label());
    }
    offset = aligned(offset + entry.stored_size);
    if (entry.expanded_size() > room) {
      fail(ErrorCode::kModel, "with {} it expands past {} bytes, the limit for a file of its size",
           entry.label(), expansion_limit(header.file_size()));
    }
    room -= entry.expanded_size();
  }
  if (offset != header.index_offset) fail(ErrorCode::kModel, "its entries do not fill it");
}

[[noreturn]] void refuse_magic(std::string_view start, Family family) {
  const std::string_view format = family == Family::kModel ? "LEF" : "LEFX";
  // The CRC tells a damaged magic from another kind of file.
  if (start.size() >= kHeaderBytes) {
    const uint32_t mended =
        crc32_of(start.substr(4, kHeaderCrcOffset - 4), crc32_of(magic_of(family)));
    if (mended == FieldReader(start.substr(kHeaderCrcOffset)).fixed<uint32_t>()) {
      fail(ErrorCode::kModel, "its header is damaged; {}", kMend);
    }
  }
  if (start.starts_with(magic_of(Family::kModel)))
    fail(ErrorCode::kModel, "it is a model, not an extension");
  if (const auto verdict = identify_wrong_model(start)) fail(ErrorCode::kModel, "{}", *verdict);
  fail(ErrorCode::kModel,
       "it is not a {} file, since it does not begin with {}; `linnet pack` makes one", format,
       magic_of(family));
}

}  // namespace

std::string_view magic_of(Family family) { return family == Family::kModel ? "LEED" : "LEEX"; }

Header Header::parse(std::string_view start, uint64_t size, Family family) {
  const std::string_view magic = magic_of(family);
  if (start.empty() || !magic.starts_with(start.substr(0, magic.size())))
    refuse_magic(start, family);
  if (start.size() < kHeaderBytes) {
    fail(ErrorCode::kModel, "the file is cut off after {} bytes; download or copy it again", size);
  }
  FieldReader fields(start.substr(magic.size()));
  Header header = {family};
  header.major_version = fields.fixed<uint16_t>();
  header.minor_version = fields.fixed<uint16_t>();
  header.flags = fields.fixed<uint32_t>();
  header.index_crc = fields.fixed<uint32_t>();
  header.index_offset = fields.fixed<uint64_t>();
  header.index_size = fields.fixed<uint64_t>();
  header.timestamp = fields.fixed<int64_t>();
  header.hash.bytes = fields.fixed<decltype(Hash::bytes)>();
  fields.fixed<uint32_t>();  // reserved
  const bool is_intact = fields.fixed<uint32_t>() == crc32_of(start.substr(0, kHeaderCrcOffset));

  if (header.major_version > kMajorVersion) {
    fail(ErrorCode::kNotImplemented,
         "its format has version {}.{}, which is newer than the version {} that this Linnet reads; "
         "update Linnet{}",
         header.major_version, header.minor_version, kMajorVersion,
         is_intact ? "" : ", unless its header is damaged");
  }
  if (!is_intact || header.major_version == 0) {
    fail(ErrorCode::kModel, "its header is damaged; {}", kMend);
  }
  if (const uint32_t unknown = header.flags & kRequiredFlags & ~kUsesZstd) {
    fail(ErrorCode::kNotImplemented,
         "it needs features that this Linnet lacks (flags {:#x} of version {}.{}); update Linnet",
         unknown, header.major_version, header.minor_version);
  }
  if (header.index_offset < kHeaderBytes || header.index_offset > kMaxFileBytes ||
      header.index_offset % kAlignment != 0 || header.index_size > kMaxIndexBytes) {
    fail(ErrorCode::kModel, "its header gives the index an impossible place or size");
  }
  if (size < header.file_size()) {
    fail(ErrorCode::kModel,
         "the file is cut off after {} of its {} bytes; download or copy it again", size,
         header.file_size());
  }
  if (size > header.file_size()) {
    fail(ErrorCode::kModel, "it has {} bytes, but should end after {}; {}", size,
         header.file_size(), kMend);
  }
  return header;
}

std::string Header::serialize() const {
  std::string bytes(magic_of(family));
  put(bytes, major_version);
  put(bytes, minor_version);
  put(bytes, flags);
  put(bytes, index_crc);
  put(bytes, index_offset);
  put(bytes, index_size);
  put(bytes, timestamp);
  put(bytes, hash.bytes);
  put(bytes, uint32_t{0});
  put(bytes, crc32_of(bytes));
  return bytes;
}

std::string Entry::label() const {
  switch (kind) {
    case Kind::kTensor:
      return fmt::format("the tensor '{}'", name);
    case Kind::kFile:
      return fmt::format("the inner file '{}'", name);
    case Kind::kGraph:
    case Kind::kOnnxGraph:
      return name == kMainGraph ? "the graph" : fmt::format("the graph '{}'", name);
    case Kind::kDictionary:
      return "the compression dictionary";
  }
  return fmt::format("the entry '{}'", name);
}

uint64_t Entry::expanded_size() const {
  return std::max<uint64_t>(size, kind == Kind::kTensor ? TensorView{dtype, shape}.byte_size() : 0);
}

Index Index::parse(std::string_view bytes, const Header& header) {
  if (crc32_of(bytes) != header.index_crc) {
    fail(ErrorCode::kModel, "its index is damaged; {}", kMend);
  }
  FieldReader fields(bytes);
  Index index;
  for (auto left = fields.fixed<uint32_t>(); left > 0; --left) {
    const std::string_view key = fields.text();
    if (!index.metadata.emplace(key, fields.text()).second) {
      fail(ErrorCode::kModel, "its metadata has the key '{}' twice", key);
    }
  }
  constexpr size_t kSmallestRecord = 47;
  const auto count = fields.fixed<uint32_t>();
  index.entries.reserve(std::min<size_t>(count, bytes.size() / kSmallestRecord));
  while (index.entries.size() < count) index.entries.push_back(read_entry(fields.text()));
  check_layout(index.entries, header);
  return index;
}

std::string Index::serialize() const {
  std::string bytes;
  put(bytes, static_cast<uint32_t>(metadata.size()));
  for (const auto& [key, value] : metadata) {
    put_text(bytes, key);
    put_text(bytes, value);
  }
  put(bytes, static_cast<uint32_t>(entries.size()));
  for (const Entry& entry : entries) {
    std::string record;
    put(record, entry.offset);
    put(record, entry.stored_size);
    put(record, entry.size);
    put(record, entry.origin);
    put(record, entry.crc);
    put(record, entry.compression);
    put(record, entry.shuffle);
    put_description(record, entry);
    put_text(bytes, record);
  }
  if (bytes.size() > kMaxIndexBytes) {
    fail(ErrorCode::kInvalidArgument, "the names and the metadata take over {} MiB, the limit",
         kMaxIndexBytes >> 20);
  }
  return bytes;
}

uint64_t expansion_limit(uint64_t file_size) { return (uint64_t{256} << 20) + 1024 * file_size; }

Hash model_hash(std::span<const Entry> entries, std::span<const Hash> digests) {
  std::vector<size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::tie(entries[i].kind, entries[i].name); });
  std::string summary;
  for (const size_t i : order) {
    if (entries[i].kind == Entry::Kind::kDictionary) continue;
    put_description(summary, entries[i]);
    put(summary, digests[i].bytes);
  }
  return Hash::of(summary);
}

}  // namespace linnet::lef
