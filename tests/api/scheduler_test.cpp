#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <future>
#include <thread>
#include <vector>

#include "api/expect_error.h"
#include "linnet/cpp/scheduler.hpp"

namespace linnet {
namespace {

using ::testing::ElementsAre;

TaskOptions urgency(linnet_priority priority, double deadline_ms = LINNET_FOREVER) {
  TaskOptions options;
  options.priority = priority;
  options.deadline_ms = deadline_ms;
  return options;
}

// Occupies one of a scheduler's threads until it is opened.
class Gate {
 public:
  explicit Gate(const Scheduler& scheduler) {
    std::promise<void> started;
    task_ = scheduler.submit([&] {
      started.set_value();
      opened_.get_future().wait();
    });
    started.get_future().wait();
  }

  void open() {
    opened_.set_value();
    task_.wait();
  }

 private:
  std::promise<void> opened_;
  Task task_;
};

TEST(Tasks, RunByPriorityThenDeadlineThenArrival) {
  const Scheduler scheduler(1);
  Gate gate(scheduler);
  std::vector<int> order;
  std::vector<Task> tasks;
  const auto submit = [&](int place, const TaskOptions& options) {
    tasks.push_back(scheduler.submit([&order, place] { order.push_back(place); }, options));
  };
  submit(6, urgency(LINNET_PRIORITY_BATCH, 0));
  submit(4, urgency(LINNET_PRIORITY_NORMAL));
  submit(3, urgency(LINNET_PRIORITY_NORMAL, 9e6));
  submit(5, urgency(LINNET_PRIORITY_NORMAL));
  submit(2, urgency(LINNET_PRIORITY_NORMAL, 1e6));
  submit(1, urgency(LINNET_PRIORITY_REALTIME));
  EXPECT_EQ(scheduler.info().waiting, 6);
  EXPECT_EQ(tasks[0].info().state, LINNET_TASK_WAITING);
  gate.open();
  for (const Task& task : tasks) task.wait();
  EXPECT_THAT(order, ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(tasks[0].info().state, LINNET_TASK_ENDED);
  EXPECT_TRUE(tasks[0].info().is_late);
  EXPECT_FALSE(tasks[1].info().is_late);
}

TEST(Tasks, ALongOneGivesWayAtItsCheckpoints) {
  const Scheduler scheduler(1);
  std::promise<void> started;
  bool urgent_ran = false;  // the one thread makes this safe
  const Task batch = scheduler.submit(
      [&] {
        started.set_value();
        while (!urgent_ran) Task::checkpoint();
      },
      urgency(LINNET_PRIORITY_BATCH));
  started.get_future().wait();
  scheduler.submit([&] { urgent_ran = true; }).wait();
  batch.wait();
  EXPECT_TRUE(urgent_ran);
}

TEST(Tasks, NoMoreRunAtOnceThanThereAreThreads) {
  const Scheduler scheduler(3);
  std::atomic<int> running = 0;
  std::atomic<int> too_many = 0;
  std::vector<Task> tasks;
  for (int index = 0; index < 300; ++index) {
    const auto work = [&] {
      for (int part = 0; part < 3; ++part) {
        if (++running > 3) ++too_many;
        std::this_thread::yield();
        --running;
        Task::checkpoint();
      }
    };
    tasks.push_back(scheduler.submit(work, urgency(static_cast<linnet_priority>(index % 3 - 1))));
  }
  for (const Task& task : tasks) task.wait();
  EXPECT_EQ(too_many, 0);
}

TEST(Tasks, OneMayWaitForAnotherOnASingleThread) {
  const Scheduler scheduler(1);
  int result = 0;
  scheduler.submit([&] { scheduler.submit([&] { result = 7; }).wait(); }).wait();
  EXPECT_EQ(result, 7);

  std::promise<const Task*> itself;
  const Task task = scheduler.submit([&] { itself.get_future().get()->wait(); });
  itself.set_value(&task);
  EXPECT_TRUE(
      throws([&] { task.wait(); }, LINNET_ERROR_INVALID_ARGUMENT, "cannot wait for itself"));
}

TEST(Tasks, AChildGoesBeforeThoseQueuedAfterItsParent) {
  const Scheduler scheduler(1);
  Gate gate(scheduler);
  std::vector<int> order;
  std::vector<Task> parents;
  for (const int place : {1, 3, 5}) {
    parents.push_back(scheduler.submit([&, place] {
      const Task child = scheduler.submit([&order, place] { order.push_back(place + 1); });
      // A wait that need not wait keeps the turn.
      EXPECT_EQ(linnet_task_wait(child.get(), 0), LINNET_ERROR_TIMEOUT);
      order.push_back(place);
      child.wait();
    }));
  }
  gate.open();
  for (const Task& parent : parents) parent.wait();
  EXPECT_THAT(order, ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Tasks, CanBeCancelledBeforeOrWhileTheyRun) {
  const Scheduler scheduler(1);
  std::promise<void> started;
  const Task endless = scheduler.submit([&] {
    started.set_value();
    while (true) Task::checkpoint();
  });
  started.get_future().wait();
  const auto held = std::make_shared<bool>(false);
  const Task waiting = scheduler.submit([held] { *held = true; });
  waiting.cancel();
  EXPECT_EQ(linnet_task_wait(waiting.get(), LINNET_FOREVER), LINNET_CANCELLED);
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_FALSE(*held);
  EXPECT_TRUE(throws([&] { endless.wait(0); }, LINNET_ERROR_TIMEOUT, "has not ended"));
  endless.cancel();
  EXPECT_EQ(linnet_task_wait(endless.get(), LINNET_FOREVER), LINNET_CANCELLED);
}

TEST(Tasks, OneThatExpiresDoesNotRunLate) {
  const Scheduler scheduler(1);
  Gate gate(scheduler);
  TaskOptions options = urgency(LINNET_PRIORITY_NORMAL, 0);
  options.expires = true;
  const Task task = scheduler.submit([] { FAIL(); }, options);
  gate.open();
  EXPECT_TRUE(throws([&] { task.wait(); }, LINNET_ERROR_TIMEOUT, "deadline passed"));
}

TEST(Tasks, OutliveTheirHandlesAndReportFailures) {
  std::promise<int> result;
  Scheduler(1).submit([&] { result.set_value(5); });
  EXPECT_EQ(result.get_future().get(), 5);
  EXPECT_TRUE(
      throws([] { Scheduler().submit([] { throw Error(LINNET_ERROR_IO, "no disk"); }).wait(); },
             LINNET_ERROR_IO, "no disk"));
}

TEST(Tasks, RefuseBadArguments) {
  constexpr linnet_status kInvalid = LINNET_ERROR_INVALID_ARGUMENT;
  EXPECT_TRUE(throws([] { const Scheduler scheduler(-1); }, kInvalid, "-1 threads"));
  EXPECT_TRUE(throws([] { Task::checkpoint(); }, kInvalid, "not running a task"));
  EXPECT_TRUE(throws([] { Scheduler().submit([] {}, urgency(static_cast<linnet_priority>(5))); },
                     kInvalid, "5 is not a linnet_priority"));
  EXPECT_TRUE(throws([] { Scheduler().submit([] {}, urgency(LINNET_PRIORITY_BATCH, NAN)); },
                     kInvalid, "not a number"));
  EXPECT_EQ(linnet_task_submit(nullptr, nullptr, nullptr, nullptr, nullptr, nullptr), kInvalid);
  EXPECT_EQ(linnet_task_wait(nullptr, 0), kInvalid);
}

}  // namespace
}  // namespace linnet
