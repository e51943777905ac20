#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "formats/lef/index.h"
#include "formats/lef/provider.h"

namespace linnet::lef {

struct WriteOptions {
  Family family = Family::kModel;
  // Compress each entry that zstd makes smaller, with shuffling and a dictionary where they help.
  bool compress = false;
  std::optional<int64_t> timestamp;  // if absent, SOURCE_DATE_EPOCH or else the present
};

// Writes a LEF or LEFX file, which appears whole at commit() or not at all. Each large entry goes
// out as it is added, so memory holds one at a time. Add tensors in the order in which a load needs
// them. The same calls give the same bytes.
class Writer {
 public:
  explicit Writer(const std::filesystem::path& path, const WriteOptions& options = {});
  // Appends to `memory`, which must outlive it.
  explicit Writer(std::string* memory, const WriteOptions& options = {});
  ~Writer();

  Metadata& metadata();  // may be changed until commit()

  // Each throws if the name is taken within its kind.
  void add_tensor(std::string name, const CodedTensor& tensor);
  void add_tensor(std::string name, const Constant& tensor, const Coding& coding = {});
  void add_file(std::string name, std::string_view content);
  void add_graph(const StoredGraph& graph, std::string_view name = kMainGraph);

  bool has_tensor(std::string_view name) const;

  struct Result {
    Header header;  // with the hash and the file's size
    std::vector<Entry> entries;
  };

  // Call once, last.
  Result commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace linnet::lef
