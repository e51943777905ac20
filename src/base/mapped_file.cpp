#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/error.h"

namespace linnet {

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that has no writer would hang.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  std::string problem;
  struct stat status = {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) {
    problem = system_message(errno);
  } else if (!S_ISREG(status.st_mode)) {
    problem = S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file";
  } else if (status.st_size > 0) {
    size_ = static_cast<size_t>(status.st_size);
    data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data_ == MAP_FAILED) problem = system_message(errno);
  }
  stamp_ = FileStamp::of(descriptor).value_or(FileStamp());
  if (descriptor >= 0) close(descriptor);
  if (!problem.empty()) fail(ErrorCode::kIo, "cannot read {}: {}", path.string(), problem);
  MappedFileLog::note(path, stamp_);
}

MappedFile::~MappedFile() {
  if (size_ > 0) munmap(data_, size_);
}

std::string MappedFile::stamp() const {
  constexpr size_t kQuicklyRead = 256 << 10;
  if (size_ > kQuicklyRead) return stamp_.settle() ? stamp_.text() : "";
  return fmt::format("{} {:x}", stamp_.text(), std::hash<std::string_view>()(text()));
}

void MappedFile::release_pages() const {
  if (size_ > 0) madvise(data_, size_, MADV_DONTNEED);
}

}  // namespace linnet
