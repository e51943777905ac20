#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "base/output_file.h"

namespace linnet::cli {

// Several output files that appear together or not at all.
class OutputSet {
 public:
  OutputSet() = default;
  ~OutputSet();  // removes the files and folders that it created, unless they are kept
  OutputSet(const OutputSet&) = delete;
  OutputSet& operator=(const OutputSet&) = delete;

  void create_folder(const std::filesystem::path& folder);  // with its parents; it may exist
  OutputFile& open(const std::filesystem::path& path);

  // Once every file is written.
  void commit();
  // Once nothing more can fail.
  void keep() { created_.clear(); }

 private:
  std::map<std::filesystem::path, OutputFile> files_;  // by real path
  std::vector<std::filesystem::path> created_;
};

}  // namespace linnet::cli
