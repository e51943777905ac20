#pragma once

#include <filesystem>

#include "base/descriptor.h"

namespace linnet {

// A free name in a folder, for a file that must have one for a while. The file goes with this
// object or, after a kill, when a later process takes such a name in that folder.
//
// An empty file beside it, which this object keeps locked, tells which of the two is the case. On
// a disk that has no locks, what a kill leaves stays.
class TemporaryName {
 public:
  explicit TemporaryName(const std::filesystem::path& folder);
  ~TemporaryName();
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;

  const std::filesystem::path& path() const { return path_; }

  // For a file that something else has removed, or will.
  void disown() { removes_file_ = false; }

 private:
  std::filesystem::path path_;
  std::filesystem::path lock_path_;
  Descriptor lock_;
  bool removes_file_ = true;
};

// Removes the files of every TemporaryName in `folder` whose process has died.
void remove_abandoned_files(const std::filesystem::path& folder);

}  // namespace linnet
