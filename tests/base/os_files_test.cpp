// tests/e2e/test_other_systems.py builds the os_*_test.cpp files for other systems too.
#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <string>

#include "base/descriptor.h"
#include "base/file_stamp.h"
#include "base/mapped_file.h"
#include "base/os/file.h"
#include "base/os/lock.h"
#include "base/os/mapping.h"
#include "base/os/nameless_file.h"
#include "base/os/terminal.h"
#include "base/os/waiting.h"
#include "base/output_file.h"
#include "support/scratch_folder.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

// What a text mode would change, or stop at.
constexpr const char* kAwkward = "one\r\ntwo\n\x1Athree";

int write_text(const Descriptor& file, std::string_view text) {
  return write_all(file.get(), std::as_bytes(std::span(text)));
}

std::string read_text(const Descriptor& file, std::optional<uint64_t> offset = std::nullopt) {
  std::string text(64, '\0');
  const auto target = std::as_writable_bytes(std::span(text));
  const int64_t count =
      offset ? read_some_at(file.get(), *offset, target) : read_some(file.get(), target);
  return count < 0 ? "failed" : text.substr(0, count);
}

void write_whole(const fs::path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

TEST(OsFile, KeepsEveryByte) {
  const ScratchFolder folder;
  ASSERT_EQ(write_text(Descriptor(open_file(folder / "a", OpenMode::kCreateNew)), kAwkward), 0);
  EXPECT_EQ(folder.read("a"), kAwkward);
  const Descriptor file(open_file(folder / "a", OpenMode::kRead));
  EXPECT_TRUE(wait_for_input(file.get(), 0));
  EXPECT_FALSE(is_terminal(file.get()));
  EXPECT_EQ(terminal_columns(file.get()), std::nullopt);
  EXPECT_EQ(read_text(Descriptor(duplicate(file.get()))), kAwkward);
  EXPECT_EQ(read_text(file), "");
  EXPECT_EQ(read_text(file, 10), "three");
  EXPECT_EQ(read_text(file, 100), "");
  EXPECT_NE(write_text(file, "x"), 0);
}

TEST(OsFile, SetsErrno) {
  const ScratchFolder folder;
  const fs::path absent = folder / "absent/a";
  const fs::path taken = folder.write("taken", "");
  const auto error_if = [](bool failed) { return failed ? errno : 0; };
  EXPECT_EQ(error_if(open_file(absent, OpenMode::kRead) < 0), ENOENT);
  EXPECT_EQ(error_if(open_file(taken, OpenMode::kCreateNew) < 0), EEXIST);
  EXPECT_EQ(error_if(open_file(folder.path(), OpenMode::kWriteInPlace) < 0), EISDIR);
  EXPECT_EQ(error_if(!status_of(absent)), ENOENT);
  EXPECT_EQ(error_if(!has_right(absent, Right::kRead)), ENOENT);
  EXPECT_EQ(error_if(!remove_file(absent)), ENOENT);
  EXPECT_EQ(error_if(!replace_file(absent, taken)), ENOENT);
  EXPECT_EQ(error_if(duplicate(-1) < 0), EBADF);
}

TEST(OsFile, AppendsWhereverThePositionIs) {
  const ScratchFolder folder;
  const Descriptor file(open_file(folder.write("a", "head"), OpenMode::kAppend));
  EXPECT_EQ(seek(file.get(), 0, From::kEnd), 4);
  EXPECT_EQ(seek(file.get(), 1, From::kStart), 1);
  EXPECT_TRUE(may_be_appending(file.get()));
  EXPECT_EQ(write_text(file, ":tail"), 0);
  EXPECT_TRUE(flush_to_disk(file.get()));
  EXPECT_EQ(folder.read("a"), "head:tail");
}

TEST(OsFile, TellsKindsAndFilesApart) {
  const ScratchFolder folder;
  const Descriptor file(open_file(folder.write("a", "12345"), OpenMode::kReadAtOnce));
  const FileStatus status = status_of(file.get()).value();
  EXPECT_EQ(status.kind, FileKind::kRegular);
  EXPECT_EQ(status.size, 5);
  EXPECT_TRUE(is_own_file(file.get(), status));
  EXPECT_EQ(status.inode, status_of(folder / "a").value().inode);
  EXPECT_NE(status.inode, status_of(folder.write("b", "12345")).value().inode);
  EXPECT_EQ(status_of(folder.path()).value().kind, FileKind::kFolder);
  EXPECT_EQ(status_of(kNullDevice).value().kind, FileKind::kOther);
  EXPECT_TRUE(has_right(folder / "a", Right::kWrite));
  EXPECT_TRUE(has_right(folder.path(), Right::kCreateIn));
}

TEST(OsFile, CountsTimeFrom1970AndRenewsIt) {
  using std::chrono::days;
  const ScratchFolder folder;
  const fs::path path = folder.write("a", "");
  const auto days_old = [&] {
    const std::chrono::nanoseconds modified(status_of(path).value().modified_ns);
    return std::chrono::round<days>(std::chrono::system_clock::now().time_since_epoch() - modified);
  };
  const std::string stamp = FileStamp::of(path).value().text();
  fs::last_write_time(path, fs::last_write_time(path) - days(30));
  EXPECT_EQ(days_old().count(), 30);
  EXPECT_NE(FileStamp::of(path).value().text(), stamp);
  mark_as_modified(Descriptor(open_file(path, OpenMode::kRead)).get());
  EXPECT_EQ(days_old().count(), 0);
}

TEST(OsFile, AFleetingFileGoesWithItsDescriptor) {
  const ScratchFolder folder;
  {
    const Descriptor file(create_fleeting(folder / "a"));
    ASSERT_EQ(write_text(file, "held"), 0);
    EXPECT_EQ(read_text(file, 0), "held");
  }
  EXPECT_EQ(folder.entries(), 0);
}

TEST(OsLock, ExcludesAnotherOpeningUntilClosed) {
  const ScratchFolder folder;
  Descriptor first(open_file(folder / "lock", OpenMode::kUpdate));
  const Descriptor second(open_file(folder / "lock", OpenMode::kUpdate));
  EXPECT_EQ(lock_file(first.get(), /*waits=*/false), Locking::kTaken);
  // A page's files are its own, so Emscripten grants every lock.
  EXPECT_EQ(lock_file(second.get(), /*waits=*/false),
            kSystem == System::kWeb ? Locking::kTaken : Locking::kBusy);
  first = Descriptor();
  EXPECT_EQ(lock_file(second.get(), /*waits=*/true), Locking::kTaken);
}

TEST(OsMapping, OutlivesItsNameAndAnyAdvice) {
  const ScratchFolder folder;
  std::string text(3 * page_size() + 5, '\0');
  std::ranges::generate(text, [next = 0]() mutable { return static_cast<char>(++next % 251); });
  {
    const MappedFile file(folder.write("a", text));
    EXPECT_TRUE(remove_file(folder / "a"));
    const std::span pages(const_cast<std::byte*>(file.bytes().data()), text.size());
    for (const auto advise : {drop_pages, fetch_pages, set_pages_apart, prefer_huge_pages}) {
      advise(pages.subspan(page_size()));
      EXPECT_TRUE(file.text() == text);
    }
  }
  EXPECT_EQ(folder.entries(), 0);
}

TEST(OsMapping, SaysWhatCannotBeMapped) {
  const ScratchFolder folder;
  EXPECT_TRUE(MappedFile(folder.write("empty", "")).bytes().empty());
  EXPECT_TRUE(fails_saying("it is a folder", [&] { return MappedFile(folder.path()); }));
  EXPECT_TRUE(fails_saying("not a regular file", [] { return MappedFile(kNullDevice); }));
  EXPECT_TRUE(fails_saying("No such file", [&] { return MappedFile(folder / "absent"); }));
}

TEST(OsOutput, AppearsWholeOrNotAtAll) {
  const ScratchFolder folder;
  OutputFile(folder / "a").write("abandoned");
  EXPECT_EQ(folder.entries(), 0);
  OutputFile file(folder / "a");
  file.write("0123");
  file.write_at(1, std::as_bytes(std::span(std::string_view("xy"))));
  file.write(kAwkward);
  EXPECT_FALSE(fs::exists(folder / "a"));
  file.commit();
  EXPECT_EQ(folder.read("a"), std::string("0xy3") + kAwkward);
  EXPECT_EQ(folder.entries(), 1);
}

TEST(OsOutput, ReplacesAnOlderFileOnlyAtCommit) {
  const ScratchFolder folder;
  const fs::path path = folder.write("a", "older");
  OutputFile(path).write("abandoned");
  EXPECT_EQ(folder.read("a"), "older");
  write_whole(path, "new");
  EXPECT_EQ(folder.read("a"), "new");
  EXPECT_EQ(folder.entries(), 1);
}

// Older kinds of Windows disk refuse the new file, which is as safe.
TEST(OsOutput, NeverChangesWhatIsMapped) {
  const ScratchFolder folder;
  const MappedFile older(folder.write("a", "older"));
  const bool refused = fails_saying("cannot write", [&] { write_whole(folder / "a", "new"); });
  EXPECT_TRUE(!refused || kSystem == System::kWindows);
  EXPECT_EQ(folder.read("a"), refused ? "older" : "new");
  EXPECT_EQ(older.text(), "older");
  EXPECT_EQ(folder.entries(), 1);
}

TEST(OsOutput, WritesADeviceInPlaceAndExplainsMistakes) {
  const ScratchFolder folder;
  EXPECT_FALSE(OutputFile(kNullDevice).seekable());
  write_whole(kNullDevice, "gone");
  EXPECT_TRUE(fails_saying("does not exist", [&] { write_whole(folder / "absent/a", "a"); }));
  EXPECT_TRUE(fails_saying("it is a folder", [&] { write_whole(folder.path(), "a"); }));
}

}  // namespace

}  // namespace linnet::os
