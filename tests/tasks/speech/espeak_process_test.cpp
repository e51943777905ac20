#include "tasks/speech/espeak_process.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include "base/unicode.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

using namespace std::chrono_literals;

// Runs a shell script in the helper's place, and checks that no child outlives the failure.
::testing::AssertionResult script_fails(const std::string& script, const std::string& part,
                                        std::chrono::milliseconds patience = 60s) {
  const ScratchFolder folder;
  const auto program = folder.write("helper", "#!/bin/sh\n" + script + "\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  EspeakProcess helper(program, "en", patience);
  auto result = fails_saying(part, [&] { helper.phonemize(U"text"); });
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  EXPECT_TRUE(fails_saying("failed before", [&] { helper.phonemize(U"text"); }));
  return result;
}

// Each clause's mark, with "|" after a sentence.
std::string endings(EspeakProcess& helper, std::u32string_view text) {
  std::string marks;
  for (const Clause& clause : helper.phonemize(text)) {
    if (clause.phonemes.empty()) continue;
    if (clause.mark != '\0') marks += clause.mark;
    if (clause.ends_sentence) marks += '|';
  }
  return marks;
}

TEST(EspeakProcess, GivesPhonemesAndHowEachClauseEnds) {
  EspeakProcess helper(EspeakProcess::default_program(), "en-us", 60s);
  EXPECT_EQ(to_utf8(helper.phonemize(U"Hello").at(0).phonemes), "həlˈoʊ");
  EXPECT_EQ(endings(helper, U"One, two: three; four. Five? Six!"), ",:;.|?|!|");
  EXPECT_EQ(endings(helper, U"\"What?!\" he said — (twice.)"), "?|;.|");
  EXPECT_EQ(endings(helper, U"Wait... so… yes"), ",,|");
  EXPECT_EQ(endings(helper, U"Go. I"), ".||");
  EXPECT_EQ(endings(helper, U"Pi is 3.14, e.g. roughly"), ",|");
}

TEST(EspeakProcess, ReportsAMissingProgramOrVoice) {
  EXPECT_TRUE(fails_saying("cannot be started", [] { EspeakProcess("/absent/helper", "en"); }));
  EspeakProcess helper(EspeakProcess::default_program(), "qq-zz", 60s);
  EXPECT_TRUE(fails_saying("no voice 'qq-zz'", [&] { helper.phonemize(U"text"); }));
}

TEST(EspeakProcess, ReportsAHelperThatDiesHangsOrBabbles) {
  EXPECT_TRUE(script_fails("exit 3", "died (exit status 3)"));
  EXPECT_TRUE(script_fails("echo ready 1", "died (exit status 0)"));
  EXPECT_TRUE(script_fails("echo ready 1; read line; kill -TERM $$", "died (signal 15)"));
  EXPECT_TRUE(script_fails("echo ready 1; exec sleep 600", "gave no answer", 100ms));
  EXPECT_TRUE(script_fails("echo ready 2", "does not answer as"));
  EXPECT_TRUE(script_fails("echo ready 1; exec yes 'clause , a'", "does not answer as"));
  EXPECT_TRUE(script_fails("exec cat /dev/zero", "does not answer as"));
}

}  // namespace
}  // namespace linnet
