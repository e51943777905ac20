#include "base/output_file.h"

#include <cerrno>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/nameless_file.h"
#include "base/temporary_name.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // Linux's own limit

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// Unlike fs::canonical, this follows a dangling link, and stops at a descriptor's name.
fs::path follow_links(fs::path path) {
  for (int links = 0; links < kMaxLinks && !os::descriptor_named_by(path); ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

// Returns 0 or an errno value.
int copy_contents(int source, int target) {
  const std::optional<os::FileStatus> status = os::status_of(source);
  if (!status) return errno;
  os::set_permissions(target, status->permissions);
  std::vector<std::byte> block(size_t{1} << 18);
  for (uint64_t offset = 0; offset < status->size;) {
    const int64_t count = os::read_some_at(source, offset, block);
    if (count <= 0) return count < 0 ? errno : EIO;
    const int error = write_fully(target, std::span(block).first(static_cast<size_t>(count)));
    if (error != 0) return error;
    offset += count;
  }
  return 0;
}

}  // namespace

int write_fully(int descriptor, std::span<const std::byte> bytes) {
  return os::write_all(descriptor, bytes);
}

OutputFile::OutputFile(const fs::path& path) : name_(path.string()) {
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output file's name is empty");
  const fs::path target = follow_links(path);
  if (const auto inherited = os::descriptor_named_by(target)) {
    // Opening it anew would lose its position, and fails for a socket.
    open_in_place(os::duplicate(*inherited));
    return;
  }
  const std::optional<os::FileStatus> older = os::status_of(target);
  if (!older && errno != ENOENT) fail_with(errno);
  if (older && older->kind != os::FileKind::kRegular) {
    open_in_place(os::open_file(target, os::OpenMode::kWriteInPlace));
    return;
  }
  if (older && !os::has_right(target, os::Right::kWrite)) fail_with(errno);
  target_ = target;
  open_nameless();
  if (older) os::set_permissions(descriptor_, older->permissions);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) os::close_file(descriptor_);
}

void OutputFile::open_in_place(int descriptor) {
  if (descriptor < 0) fail_with(errno);
  descriptor_ = descriptor;
  const std::optional<os::FileStatus> status = os::status_of(descriptor);
  if (status && status->kind == os::FileKind::kRegular && !os::may_be_appending(descriptor)) {
    origin_ = os::seek(descriptor, 0, os::From::kHere);
  }
}

void OutputFile::open_nameless() {
  origin_ = 0;
  descriptor_ = os::create_nameless(folder_of(target_));
  if (descriptor_ >= 0) return;
  // commit() may have to copy this one.
  TemporaryName name(folder_of(target_));
  descriptor_ = os::create_fleeting(name.path());
  if (descriptor_ < 0) fail_with(errno);
  name.disown();
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (const int error = write_fully(descriptor_, bytes); error != 0) fail_with(error);
}

void OutputFile::write_at(uint64_t offset, std::span<const std::byte> bytes) {
  if (!origin_) fail_with(ESPIPE);
  const int64_t end = os::seek(descriptor_, 0, os::From::kHere);
  const int64_t start = *origin_ + static_cast<int64_t>(offset);
  if (os::seek(descriptor_, start, os::From::kStart) < 0) fail_with(errno);
  write(bytes);
  if (os::seek(descriptor_, end, os::From::kStart) < 0) fail_with(errno);
}

void OutputFile::commit() {
  // A link cannot replace a file, so an existing one takes a second step.
  if (!target_.empty() && !link_as(target_)) {
    const TemporaryName temporary(folder_of(target_));
    if (!link_as(temporary.path())) copy_as(temporary.path());
    if (!os::replace_file(temporary.path(), target_)) fail_with(errno);
  }
  os::close_file(std::exchange(descriptor_, -1));
}

bool OutputFile::link_as(const fs::path& name) const { return os::give_name(descriptor_, name); }

void OutputFile::copy_as(const fs::path& name) const {
  const int copy = os::open_file(name, os::OpenMode::kCreateNew);
  if (copy < 0) fail_with(errno);
  int error = copy_contents(descriptor_, copy);
  // A network disk reports being full only now.
  if (!os::close_file(copy) && error == 0) error = errno;
  if (error != 0) fail_with(error);
}

void OutputFile::fail_with(int error_number) const {
  std::string cause = system_message(error_number);
  if (os::means_full_disk(error_number)) {
    cause = "the disk is full; free some space or write elsewhere";
  } else if (error_number == ENOENT && !target_.empty()) {
    cause =
        fmt::format("the folder {} does not exist; create it first", folder_of(target_).string());
  } else if (error_number == EISDIR) {
    cause = "it is a folder; give a file's name";
  } else if (error_number == EACCES || error_number == EPERM || error_number == EROFS) {
    cause = "it or its folder is read-only; write elsewhere";
  }
  fail(ErrorCode::kIo, "cannot write {}: {}", name_, cause);
}

}  // namespace linnet
