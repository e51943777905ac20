// One file of the cache: blocks of weights, their description, and a trailer that finds that.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/descriptor.h"
#include "base/output_file.h"

namespace linnet::cache {

struct BlockRecord {
  enum class Kind : uint64_t {
    kPacked,
    kPlain,   // a constant as it is, of which runs may read little
    kInBase,  // `offset` is its number there
    kAbsent,
  };

  Kind kind = Kind::kAbsent;
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Dependency {
  std::string path;
  std::string stamp;
};

struct Description {
  std::string key;
  std::vector<Dependency> dependencies;
  std::string snapshot;
  std::vector<BlockRecord> blocks;
  std::vector<uint64_t> checksums;  // of each chunk of the blocks
};

// Throws Unusable. The file appears whole at finish(), or not at all.
class EntryWriter {
 public:
  // Blocks start at multiples of `alignment`.
  EntryWriter(const std::filesystem::path& path, size_t alignment);

  uint64_t start_block();  // its offset
  void append(std::span<const std::byte> bytes);
  void finish(Description description);  // which gets its checksums here

 private:
  void flush();

  std::unique_ptr<OutputFile> file_;
  size_t alignment_;
  Buffer chunk_;
  size_t filled_ = 0;
  uint64_t written_ = 0;
  std::vector<uint64_t> checksums_;
};

// A mapped entry. Immutable.
class Entry {
 public:
  // Null if there is none. Throws Unusable if the description is damaged.
  static std::shared_ptr<Entry> open(const std::filesystem::path& path);
  ~Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  const Description& description() const { return description_; }
  const std::byte* data() const { return mapping_.data(); }

  // Throws Unusable if a block is damaged. Afterwards only packed ones are in memory, or none.
  void verify(int threads, bool keeps_packed) const;

  // Without mapping anything.
  void read(uint64_t offset, std::span<std::byte> target) const;

 private:
  explicit Entry(int descriptor) : file_(descriptor) {}
  void read_description();

  Descriptor file_;
  std::span<std::byte> mapping_;
  uint64_t blocks_end_ = 0;
  Description description_;
};

}  // namespace linnet::cache
