#include "base/output_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/descriptor.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

void write_whole(const fs::path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

TEST(OutputFile, AppearsOnlyAtCommit) {
  const ScratchFolder folder;
  OutputFile file(folder / "a");
  file.write("0123");
  file.write_at(1, std::as_bytes(std::span(std::string_view("xy"))));
  file.write("45");
  EXPECT_EQ(folder.entries(), 0);
  file.commit();
  EXPECT_EQ(folder.read("a"), "0xy345");
  EXPECT_EQ(folder.entries(), 1);
}

TEST(OutputFile, ReplacesAnOlderFileOnlyAtCommitAndKeepsItsPermissions) {
  const ScratchFolder folder;
  const fs::path path = folder.write("a", "older");
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, private_file);
  OutputFile(path).write("abandoned");
  EXPECT_EQ(folder.read("a"), "older");
  write_whole(path, "new");
  EXPECT_EQ(folder.read("a"), "new");
  EXPECT_EQ(fs::status(path).permissions(), private_file);
  EXPECT_EQ(folder.entries(), 1);
}

TEST(OutputFileDeathTest, AKillLeavesNothing) {
  const ScratchFolder folder;
  const auto write_and_die = [&] {
    OutputFile file(folder / "a");
    file.write("half");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(folder.entries(), 0);
}

TEST(OutputFile, WritesThroughLinksEvenIfTheyDangle) {
  const ScratchFolder folder;
  fs::create_symlink("real", folder / "link");
  for (const char* text : {"first", "second"}) {
    write_whole(folder / "link", text);
    EXPECT_TRUE(fs::is_symlink(folder / "link"));
    EXPECT_EQ(folder.read("real"), text);
  }
}

TEST(OutputFile, WritesAFifoInPlace) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
  const Descriptor reader(open((folder / "fifo").c_str(), O_RDONLY | O_NONBLOCK));
  OutputFile file(folder / "fifo");
  EXPECT_FALSE(file.seekable());
  file.write("abc");
  std::array<char, 8> received{};
  EXPECT_EQ(read(reader.get(), received.data(), received.size()), 3);
  file.commit();
  EXPECT_TRUE(fs::is_fifo(folder / "fifo"));
}

TEST(OutputFile, CarriesOnFromAnInheritedDescriptorsPosition) {
  const ScratchFolder folder;
  const Descriptor inherited(open(folder.write("a", "head:").c_str(), O_WRONLY));
  lseek(inherited.get(), 0, SEEK_END);
  OutputFile file("/dev/fd/" + std::to_string(inherited.get()));
  file.write("abc");
  file.write_at(0, std::as_bytes(std::span(std::string_view("A"))));
  file.commit();
  EXPECT_EQ(folder.read("a"), "head:Abc");
}

TEST(OutputFile, SaysWhyItCannotWrite) {
  const ScratchFolder folder;
  fs::create_symlink("loop", folder / "loop");
  EXPECT_TRUE(fails_saying("the disk is full", [] { write_whole("/dev/full", "a"); }));
  EXPECT_TRUE(fails_saying("does not exist", [&] { write_whole(folder / "absent/a", "a"); }));
  EXPECT_TRUE(fails_saying("it is a folder", [&] { write_whole(folder.path(), "a"); }));
  EXPECT_TRUE(fails_saying("symbolic links", [&] { write_whole(folder / "loop", "a"); }));
  EXPECT_TRUE(fails_saying("is empty", [] { write_whole("", "a"); }));
  EXPECT_EQ(folder.entries(), 1);
}

}  // namespace
}  // namespace linnet
