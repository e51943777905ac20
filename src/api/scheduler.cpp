#include <cmath>
#include <utility>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/schedulers.h"
#include "runtime/task.h"

namespace linnet::api {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

struct SchedulerObject {
  using Handle = linnet_scheduler;
  static constexpr std::string_view kKind = "scheduler";

  std::shared_ptr<Scheduler> scheduler;
};

struct TaskObject {
  using Handle = linnet_task;
  static constexpr std::string_view kKind = "task";

  std::shared_ptr<Task> task;
};

std::shared_ptr<Scheduler> scheduler_or_default(const linnet_scheduler* handle) {
  return handle != nullptr ? scheduler_of(handle) : Scheduler::shared();
}

linnet_task_info info_of(const Task& task) {
  const Task::Times times = task.times();
  const Clock::time_point end = times.ended.value_or(Clock::now());
  const Clock::time_point start = times.started.value_or(end);
  linnet_task_info info = LINNET_TASK_INFO_INIT;
  if (times.started) info.state = LINNET_TASK_RUNNING;
  if (times.ended) info.state = LINNET_TASK_ENDED;
  info.is_late = end > task.options().urgency.deadline;
  info.waited_ms = Milliseconds(start - times.submitted).count();
  info.ran_ms = Milliseconds(end - start).count();
  return info;
}

}  // namespace

std::shared_ptr<Scheduler> scheduler_of(const linnet_scheduler* handle) {
  return handle != nullptr ? lookup<SchedulerObject>(handle)->scheduler : nullptr;
}

Clock::time_point time_after(double milliseconds, std::string_view name) {
  constexpr Milliseconds kYear = std::chrono::years(1);
  if (std::isnan(milliseconds)) fail(ErrorCode::kInvalidArgument, "'{}' is not a number", name);
  if (milliseconds < 0 || milliseconds > kYear.count()) return Clock::time_point::max();
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(Milliseconds(milliseconds));
}

Urgency urgency_of(linnet_priority priority, double deadline_ms) {
  if (priority < LINNET_PRIORITY_BATCH || priority > LINNET_PRIORITY_REALTIME) {
    fail(ErrorCode::kInvalidArgument, "{} is not a linnet_priority", static_cast<int>(priority));
  }
  return {static_cast<Priority>(priority - LINNET_PRIORITY_BATCH),
          time_after(deadline_ms, "deadline_ms")};
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_scheduler_create(int32_t threads, linnet_scheduler** scheduler) {
  return guarded(__func__, [&] {
    auto& result = result_argument(scheduler, "scheduler");
    result = publish(
        std::make_shared<SchedulerObject>(SchedulerObject{std::make_shared<Scheduler>(threads)}));
  });
}

linnet_status linnet_scheduler_destroy(linnet_scheduler* scheduler) {
  return guarded(__func__, [&] { retire<SchedulerObject>(scheduler); });
}

linnet_status linnet_scheduler_get_info(const linnet_scheduler* scheduler,
                                        linnet_scheduler_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const std::shared_ptr<Scheduler> found = scheduler_or_default(scheduler);
    result.set({0, found->lanes(), found->waiting()});
  });
}

linnet_status linnet_task_submit(linnet_scheduler* scheduler, const linnet_task_options* options,
                                 linnet_task_callback callback, void* user,
                                 linnet_release_callback release, linnet_task** task) {
  return guarded(__func__, [&] {
    if (task != nullptr) *task = nullptr;
    required(callback, "callback");
    const auto given = read_options(options, linnet_task_options LINNET_TASK_OPTIONS_INIT);
    const Task::Options settings = {urgency_of(given.priority, given.deadline_ms), given.expires};
    auto data = std::make_shared<UserData>(user);
    const auto object = std::make_shared<TaskObject>(
        TaskObject{Task::make(scheduler_or_default(scheduler), settings,
                              [callback, data] { call_back("the task", callback, data->get()); })});
    if (task != nullptr) *task = publish(object);
    // The task may end at once, and must then be the last to hold `user`.
    std::exchange(data, nullptr)->adopt(release);
    object->task->start();
  });
}

linnet_status linnet_task_wait(linnet_task* task, double timeout_ms) {
  return guarded(__func__, [&] {
    if (!lookup<TaskObject>(task)->task->wait_until(time_after(timeout_ms, "timeout_ms"))) {
      fail(ErrorCode::kTimeout, "the task has not ended after {} ms", timeout_ms);
    }
  });
}

linnet_status linnet_task_cancel(linnet_task* task) {
  return guarded(__func__, [&] { lookup<TaskObject>(task)->task->cancel(); });
}

linnet_status linnet_task_checkpoint(void) {
  return guarded(__func__, [] {
    Task* task = Task::current();
    if (task == nullptr) fail(ErrorCode::kInvalidArgument, "this thread is not running a task");
    task->checkpoint();
  });
}

linnet_status linnet_task_get_info(const linnet_task* task, linnet_task_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    result.set(info_of(*lookup<TaskObject>(task)->task));
  });
}

linnet_status linnet_task_destroy(linnet_task* task) {
  return guarded(__func__, [&] { retire<TaskObject>(task); });
}
