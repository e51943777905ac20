#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include "formats/lef/index.h"
#include "formats/lef/provider.h"

namespace linnet::lef {

// Whether this is a file that begins as the family's do, or has their extension. Never throws.
bool is_file_of(Family family, const std::filesystem::path& path);
inline bool is_lef(const std::filesystem::path& path) { return is_file_of(Family::kModel, path); }

inline bool begins_as_lef(std::string_view bytes) {
  return bytes.starts_with(magic_of(Family::kModel));
}

// A file that is fetched a piece at a time.
struct Stream {
  uint64_t size = 0;
  // Fills all of `target`, or throws. Calls may come from any thread, but never two at once.
  std::function<void(uint64_t offset, std::span<std::byte> target)> read;
  // Once a tensor is read, a thread fetches those after it, up to so many bytes. 0 for no thread.
  uint64_t prefetch_bytes = uint64_t{16} << 20;
};

// An open LEF or LEFX file. Opening reads only the header and the index; all else is checked when
// it is first read. What it hands out keeps the file open.
class Reader final : public Provider, public std::enable_shared_from_this<Reader> {
 public:
  // The file is mapped now, so it may be moved or deleted later.
  static std::shared_ptr<const Reader> open(const std::filesystem::path& path,
                                            Family family = Family::kModel);
  // The bytes need no alignment, and must stay as they are until their owner is released.
  static std::shared_ptr<const Reader> borrowing(std::string name, Bytes bytes,
                                                 Family family = Family::kModel);
  static std::shared_ptr<const Reader> copying(std::string name, std::string_view bytes,
                                               Family family = Family::kModel);
  static std::shared_ptr<const Reader> streaming(std::string name, Stream stream,
                                                 Family family = Family::kModel);
  ~Reader() override;

  const Header& header() const;
  const Hash& hash() const { return header().hash; }
  const std::vector<Entry>& entries() const;
  const Entry* find(Entry::Kind kind, std::string_view name) const;  // null if there is none

  // Of one of entries(): checked and decompressed, but not decoded.
  Bytes content(const Entry& entry) const;
  CodedTensor coded(const Entry& tensor) const;

  std::string name() const override;
  std::string identity() const override;  // empty unless it is mapped
  const Metadata& metadata() const override;
  std::vector<std::string> tensor_names() const override;
  std::vector<std::string> file_names() const override;
  std::optional<Constant> tensor(std::string_view name) const override;
  std::optional<Bytes> file(std::string_view name) const override;
  std::optional<StoredGraph> graph(std::string_view name) const override;

  // A stream leaves out the tensors that someone holds, which would else be fetched twice.
  void check() const override;

  // Beyond check(): that every entry decompresses and decodes, and that the hash is right.
  void verify() const;

 private:
  class Elements;
  struct State;

  explicit Reader(std::unique_ptr<State> state);
  static std::shared_ptr<const Reader> start(std::unique_ptr<State> state, Family family);

  std::unique_ptr<State> state_;
};

}  // namespace linnet::lef
