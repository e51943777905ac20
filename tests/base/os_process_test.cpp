#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>
#include <string>

#include "base/buffer.h"
#include "base/cpu_count.h"
#include "base/memory_limit.h"
#include "base/os/child_process.h"
#include "base/os/clock.h"
#include "base/os/folders.h"
#include "base/os/library.h"
#include "base/os/memory.h"
#include "base/os/search.h"
#include "base/os/self.h"
#include "base/os/waiting.h"
#include "base/shared_library.h"
#include "support/scratch_folder.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;
using Transfer = ChildProcess::Transfer;

constexpr bool kIsWeb = kSystem == System::kWeb;
constexpr std::chrono::minutes kPatience(1);
constexpr std::chrono::milliseconds kMoment(20);

TEST(OsMemory, AlignsOrGivesNull) {
  for (const size_t alignment : {size_t{64}, size_t{2} << 20}) {
    void* memory = allocate_aligned(1000, alignment);
    ASSERT_NE(memory, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % alignment, 0);
    std::memset(memory, 1, 1000);
    free_aligned(memory);
  }
  release_free_heap();
  EXPECT_TRUE(fails_saying("not enough memory", [] { return Buffer(SIZE_MAX - 4096); }));
}

TEST(OsMemory, CountsWhatIsTouched) {
  constexpr int64_t kBytes = 64 << 20;
  const std::optional<int64_t> before = memory_in_use();
  ASSERT_EQ(before.has_value(), !kIsWeb);
  const Buffer buffer(kBytes);
  std::memset(buffer.data(), 1, kBytes);
  EXPECT_GT(memory_in_use().value_or(kBytes) - before.value_or(0), kBytes / 2);
  EXPECT_GT(memory_ceiling(), kBytes);
  EXPECT_GT(memory_free().value_or(1), 0);
}

TEST(OsSelf, KnowsItsFileAndFolders) {
  EXPECT_EQ(fs::is_regular_file(own_file()), !kIsWeb);
  EXPECT_EQ(own_file(), program_file());
  EXPECT_EQ(build_id().size() >= 8, !kIsWeb);
  EXPECT_GT(process_id(), 0);
  EXPECT_GE(usable_cpu_count(), 1);
  EXPECT_TRUE(cache_folder().string().starts_with(home_folder().string()));
  EXPECT_TRUE(large_temporary_folder().is_absolute());
}

TEST(OsClock, GivesTheLocalDateAndNeverGoesBack) {
  const int64_t start = coarse_milliseconds();
  const std::tm parts = local_time(1'000'000'000);  // 9 September 2001, in Greenwich
  EXPECT_EQ(parts.tm_year, 101);
  EXPECT_EQ(parts.tm_mon, 8);
  EXPECT_GE(coarse_milliseconds(), start);
}

TEST(OsSearch, AgreesWithTheStandardLibrary) {
  std::mt19937 random(1);
  const auto letters = [&](size_t count) {
    std::string text(count, 'a');
    for (char& letter : text) letter = random() % 3 == 0 ? '\0' : 'a';
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::string text = letters(random() % 40);
    const std::string part = letters(1 + random() % 8);
    ASSERT_EQ(find_bytes(text, part), text.find(part));
  }
}

TEST(OsAlarm, SeveralRingsEndOneSleep) {
  const Alarm alarm;
  EXPECT_TRUE(alarm.sleep(1));
  alarm.ring();
  alarm.ring();
  EXPECT_FALSE(alarm.sleep(60'000));
  EXPECT_TRUE(alarm.sleep(1));
}

TEST(OsLibrary, OpensAndNamesOnlyThisSystemsKind) {
  const auto open_maths = [] {
    return SharedLibrary({"libm.so.6", "libSystem.B.dylib", "ucrtbase.dll"}, "the C library");
  };
  EXPECT_EQ(open_library("./absent"), nullptr);
  EXPECT_NE(library_error(), "");
  if (kIsWeb) {
    EXPECT_TRUE(fails_saying("does not exist on the web", open_maths));
    return;
  }
  EXPECT_EQ(open_maths().find<double(double)>("sqrt")(9), 3);
  EXPECT_TRUE(fails_saying("lacks absent", [&] { open_maths().find<void()>("absent"); }));
  const char* own = kSystem == System::kWindows ? "q.dll" : kIsApple ? "libq.dylib" : "libq.so.1";
  EXPECT_TRUE(fails_saying(std::string(own) + " cannot be loaded", [] {
    return SharedLibrary({"libq.dylib", "q.dll", "libq.so.1"}, "q");
  }));
}

TEST(OsChild, SaysWhyItCannotStart) {
  ChildProcess child;
  const auto [error, blames_program] = child.start("absent/program", "");
  EXPECT_EQ(error, kCanStartProcesses ? ENOENT : ENOSYS);
  EXPECT_EQ(blames_program, kCanStartProcesses);
  EXPECT_FALSE(child.is_started());
}

#ifndef __EMSCRIPTEN__
// With tests/base/child/main.cpp.
class OsConversation : public ::testing::Test {
 protected:
  static constexpr const char* kArgument = R"(two words, "quoted\" and a last \)";

  void SetUp() override {
    const fs::path program = own_file().parent_path() / "child_program";
    ASSERT_EQ(child_.start(program.string() + kProgramSuffix, kArgument).error, 0);
    ASSERT_EQ(next_line(), kArgument);
  }

  std::string next_line() {
    std::string line;
    while (!line.ends_with('\n') && child_.receive(line, kPatience) == Transfer::kDone) continue;
    return line.substr(0, line.find_first_of("\r\n"));
  }

  ChildProcess child_;
};

TEST_F(OsConversation, GoesOnAfterASilence) {
  std::string bytes;
  EXPECT_EQ(child_.receive(bytes, kMoment), Transfer::kTimedOut);
  EXPECT_EQ(child_.send("hello\n", kPatience), Transfer::kDone);
  EXPECT_EQ(next_line(), "hello");
  EXPECT_EQ(child_.stop(), kSystem == System::kWindows ? "exit status 1" : "signal 9");
  EXPECT_FALSE(child_.is_started());
}

TEST_F(OsConversation, EndsWithTheChildsStatusAndNoSignal) {
  std::string bytes;
  EXPECT_EQ(child_.send("quit\n", kPatience), Transfer::kDone);
  EXPECT_EQ(child_.receive(bytes, kPatience), Transfer::kClosed);
  EXPECT_EQ(child_.send("anyone?\n", kPatience), Transfer::kClosed);
  EXPECT_EQ(child_.stop(), "exit status 7");
}

// Nobody reads the child's answers, so it soon stops reading too.
TEST_F(OsConversation, GivesUpOnAChildThatDoesNotRead) {
  EXPECT_EQ(child_.send(std::string(size_t{16} << 20, 'a'), kMoment), Transfer::kTimedOut);
}
#endif

}  // namespace

}  // namespace linnet::os
