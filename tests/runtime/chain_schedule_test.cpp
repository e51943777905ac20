#include "runtime/chain_schedule.h"

#include <gtest/gtest.h>

#include <random>

namespace linnet {
namespace {

std::vector<ChainMember> random_members(std::mt19937& random) {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  std::vector<ChainMember> members = {{.length = 1 + below(300)}};
  for (size_t index = 1; index < 7; ++index) {
    const bool upsamples = below(4) == 0;
    const Access access = {upsamples ? Access::Kind::kUpsample : Access::Kind::kWindow, 1,
                           1 + below(3) * below(2), 1 + below(12), below(15)};
    const int64_t before = members.back().length;
    const int64_t length = upsamples ? before * access.stride : before / access.stride + below(9);
    members.push_back(
        {{{index - 1, access}}, length, 1 + below(2) * below(60), 1 + below(9), -below(4)});
    members.back().buffer = index % 3;
    const auto earlier = static_cast<size_t>(below(static_cast<int64_t>(index)));
    if (members[earlier].length == length && earlier % 3 != index % 3)
      members.back().reads.push_back({earlier, Access::same(1)});
  }
  return members;
}

TEST(ChainSchedule, EachRowIsComputedOnceAndHeldWhileItIsRead) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::vector<ChainMember> members = random_members(random);
    const Range output = Range{0, members.back().length}.part(trial % 3, 3);
    std::vector<Range> held(members.size());
    for (const ChainStep& step : schedule_chain(members, output)) {
      if (step.evicted) held[step.evicted->member].begin = step.evicted->keep_from;
      for (const auto& [source, access] : members[step.target.member].reads) {
        const Range read = access.reads(step.rows, members[source].length);
        ASSERT_TRUE(read.empty() || held[source].intersect(read) == read) << trial;
      }
      Range& rows = held[step.target.member];
      ASSERT_TRUE(rows.empty() ? step.target.keep_from == step.rows.begin
                               : rows.end == step.rows.begin && rows.begin <= step.target.keep_from)
          << trial;
      ASSERT_LE(step.rows.end, members[step.target.member].length);
      rows = {step.target.keep_from, step.rows.end};
    }
    ASSERT_TRUE(output.empty() || held.back().end == output.end);
  }
}

TEST(ChainSchedule, StretchesCoverTheOutputAndShrinkWhereCutsAreCheap) {
  const auto stretches_of = [](int64_t length, int64_t threads) {
    const Access window = {Access::Kind::kWindow, 1, 1, 101, 50};
    const std::vector<ChainMember> members = {{.length = length}, {{{0, window}}, length}};
    return cut_stretches(members, {0, length}, threads);
  };
  using Ranges = std::vector<Range>;
  EXPECT_EQ(stretches_of(90'000, 1), (Ranges{{0, 90'000}}));
  EXPECT_EQ(stretches_of(900, 2), (Ranges{{0, 450}, {450, 900}}));
  EXPECT_EQ(stretches_of(90'000, 2), (Ranges{{0, 30'000},
                                             {30'000, 60'000},
                                             {60'000, 70'000},
                                             {70'000, 80'000},
                                             {80'000, 85'000},
                                             {85'000, 90'000}}));
  EXPECT_EQ(stretches_of(100, 16).size(), 3);
}

TEST(ChainSchedule, BuffersDoNotGrowWithTheLength) {
  const Access window = {Access::Kind::kWindow, 1, 1, 7, 3};
  const int64_t length = 100'000;
  const std::vector<ChainMember> members = {{.length = length},
                                            {{{0, window}}, length},
                                            {{{1, window}, {0, Access::same(1)}}, length, 64}};
  for (const ChainStep& step : schedule_chain(members, {0, length})) {
    ASSERT_LT(step.rows.end - step.target.keep_from, 100);
  }
}

}  // namespace
}  // namespace linnet
