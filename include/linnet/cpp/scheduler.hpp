// Schedulers and tasks. See linnet/scheduler.h.
#ifndef LINNET_CPP_SCHEDULER_HPP
#define LINNET_CPP_SCHEDULER_HPP

#include <functional>

#include <utility>

#include "linnet/cpp/base.hpp"
#include "linnet/scheduler.h"

namespace linnet {
inline namespace v1 {

struct TaskOptions : linnet_task_options {
  TaskOptions() : linnet_task_options LINNET_TASK_OPTIONS_INIT {}
};

// Destroying one neither waits for the task nor cancels it.
class Task : public Handle<linnet_task, linnet_task_destroy> {
 public:
  using Handle::Handle;

  // Throws if the task failed or was cancelled, or if the time runs out.
  void wait(double timeout_ms = LINNET_FOREVER) const {
    check(linnet_task_wait(get(), timeout_ms));
  }
  void cancel() const { check(linnet_task_cancel(get())); }
  linnet_task_info info() const {
    return detail::struct_of<linnet_task_info>(linnet_task_get_info, get());
  }

  // From inside a task. Throws once that is cancelled.
  static void checkpoint() { check(linnet_task_checkpoint()); }
};

// An empty one stands for the default scheduler.
class Scheduler : public Handle<linnet_scheduler, linnet_scheduler_destroy> {
 public:
  Scheduler() = default;
  explicit Scheduler(int32_t threads)
      : Handle(detail::result_of<linnet_scheduler*>(linnet_scheduler_create, threads)) {}

  linnet_scheduler_info info() const {
    return detail::struct_of<linnet_scheduler_info>(linnet_scheduler_get_info, get());
  }

  // What `work` throws, Task::wait throws as an Error.
  Task submit(std::function<void()> work, const TaskOptions& options = {}) const {
    using Work = decltype(work);
    const auto call = [](void* user) { return detail::shielded(*static_cast<Work*>(user)); };
    auto* user = new Work(std::move(work));
    linnet_task* task = nullptr;
    const linnet_status status =
        linnet_task_submit(get(), &options, call, user, detail::delete_user<Work>, &task);
    if (status != LINNET_OK) delete user;
    check(status);
    return Task(task);
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_SCHEDULER_HPP
