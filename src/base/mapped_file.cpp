#include "base/mapped_file.h"

#include <cerrno>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/os/file.h"
#include "base/os/mapping.h"

namespace linnet {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto refuse = [&](std::string_view problem) {
    fail(ErrorCode::kIo, "cannot read {}: {}", path.string(), problem);
  };
  const Descriptor file(os::open_file(path, os::OpenMode::kReadAtOnce));
  const std::optional<os::FileStatus> status = file ? os::status_of(file.get()) : std::nullopt;
  if (!status) refuse(system_message(errno));
  if (status->kind == os::FileKind::kFolder) refuse("it is a folder, not a file");
  if (status->kind != os::FileKind::kRegular) refuse("it is not a regular file");
  if (status->size > 0) {
    data_ = os::map_file(file.get(), status->size);
    if (data_ == nullptr) refuse(system_message(errno));
    size_ = static_cast<size_t>(status->size);
  }
  stamp_ = FileStamp::of(file.get()).value_or(FileStamp());
  MappedFileLog::note(path, stamp_);
}

MappedFile::~MappedFile() {
  if (size_ > 0) os::unmap_file({static_cast<std::byte*>(data_), size_});
}

std::string MappedFile::stamp() const {
  constexpr size_t kQuicklyRead = 256 << 10;
  if (size_ > kQuicklyRead) return stamp_.settle() ? stamp_.text() : "";
  return fmt::format("{} {:x}", stamp_.text(), std::hash<std::string_view>()(text()));
}

void MappedFile::release_pages() const {
  if (size_ > 0) os::drop_pages({static_cast<std::byte*>(data_), size_});
}

}  // namespace linnet
