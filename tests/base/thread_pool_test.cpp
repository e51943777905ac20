#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <limits>

#include "base/error.h"

namespace linnet {
namespace {

TEST(ThreadPool, RunsEveryTaskOnceWithItsOwnThreadNumber) {
  ThreadPool pool(3);
  for (int64_t count = 0; count < 200; ++count) {
    std::vector<int> runs(count);
    std::vector<std::atomic<int>> inside(pool.size());
    std::atomic<bool> shared = false;
    pool.for_each(count, [&](int64_t index, int thread) {
      if (++inside[thread] > 1) shared = true;
      ++runs[index];
      --inside[thread];
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
    EXPECT_FALSE(shared);
  }
}

TEST(ThreadPool, ServesSeveralCallersAndNestedLoops) {
  ThreadPool pool(2);
  std::atomic<int> total = 0;
  const auto call = [&] {
    for (int i = 0; i < 100; ++i) {
      pool.for_each(4, [&](int64_t, int) { pool.for_each(3, [&](int64_t, int) { ++total; }); });
    }
  };
  std::thread other(call);
  call();
  other.join();
  EXPECT_EQ(total, 2 * 100 * 4 * 3);
}

TEST(ThreadPool, FlushesDenormalsOnlyInsideTasks) {
  ThreadPool pool(2);
  volatile float smallest = std::numeric_limits<float>::min();
  std::vector<float> halves(8, 1);
  pool.for_each(8, [&](int64_t index, int) { halves[index] = smallest / 2; });
  EXPECT_EQ(halves, std::vector<float>(8, 0));
  EXPECT_GT(smallest / 2, 0);
}

TEST(ThreadPool, RefusesAbsurdSizes) {
  EXPECT_THROW(ThreadPool(-1), Error);
  EXPECT_THROW(ThreadPool(kMaxThreads + 1), Error);
}

}  // namespace
}  // namespace linnet
