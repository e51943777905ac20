#include "runtime/task.h"

#include <list>

#include <thread>
#include <utility>

#include "base/error.h"

namespace linnet {
namespace {

Task*& current_task() {
  thread_local Task* task = nullptr;
  return task;
}

}  // namespace

// Runs the tasks that have been given a turn. A task that yields or waits keeps its thread, so
// there are as many as that takes. They end when no task is left.
class TaskThreads {
 public:
  // Never destroyed, since its threads may outlast main().
  static TaskThreads& instance() {
    static auto* threads = new TaskThreads;
    return *threads;
  }

  // From here until start() or forget() there is at least one thread, and start() cannot fail.
  void expect() {
    const std::lock_guard lock(mutex_);
    if (threads_ == 0 && !add_thread())
      fail(ErrorCode::kRuntime, "cannot start a thread for a task");
    spare_entries_.emplace_back();
  }

  void forget() {
    const std::lock_guard lock(mutex_);
    spare_entries_.pop_back();
  }

  void start(Task& task) {
    const std::lock_guard lock(mutex_);
    ready_.splice(ready_.end(), spare_entries_, spare_entries_.begin());
    ready_.back() = &task;
    if (ready_.size() > idle_) add_thread();
    has_work_.notify_one();
  }

 private:
  bool add_thread() {
    try {
      std::thread([this] { work(); }).detach();
    } catch (const std::exception&) {
      return false;
    }
    ++threads_;
    ++idle_;
    return true;
  }

  void work() {
    constexpr std::chrono::milliseconds kPatience(200);
    std::unique_lock lock(mutex_);
    while (true) {
      if (!has_work_.wait_for(lock, kPatience, [this] { return !ready_.empty(); })) {
        if (spare_entries_.empty() || threads_ > 1) break;
        continue;
      }
      Task* task = ready_.front();
      ready_.pop_front();
      --idle_;
      lock.unlock();
      task->run();
      lock.lock();
      ++idle_;
    }
    --idle_;
    --threads_;
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::list<Task*> ready_;
  std::list<Task*> spare_entries_;  // one for each task that is expected

  size_t threads_ = 0;
  size_t idle_ = 0;
};

Task::Task(std::shared_ptr<Scheduler> scheduler, const Options& options, std::function<void()> work)
    : Job(std::move(scheduler), Kind::kSerial),
      options_(options),
      work_(std::move(work)),
      times_{Clock::now()} {
  set_urgency(options.urgency);
  TaskThreads::instance().expect();
}

Task::~Task() {
  if (!was_granted_) TaskThreads::instance().forget();
}

std::shared_ptr<Task> Task::make(std::shared_ptr<Scheduler> scheduler, const Options& options,
                                 std::function<void()> work) {
  return std::shared_ptr<Task>(new Task(std::move(scheduler), options, std::move(work)));
}

void Task::start() {
  self_ = shared_from_this();
  enqueue();
}

Task* Task::current() { return current_task(); }

void Task::on_granted() {
  was_granted_ = true;
  TaskThreads::instance().start(*this);
}

void Task::run() {
  std::exception_ptr failure;
  {
    const Turn turn(*this);
    current_task() = this;
    try {
      checkpoint();
      const Clock::time_point now = Clock::now();
      if (options_.expires && now > options_.urgency.deadline) {
        fail(ErrorCode::kTimeout, "the task's deadline passed before its turn came");
      }
      {
        const std::lock_guard lock(mutex_);
        times_.started = now;
      }
      work_();
    } catch (...) {
      failure = std::current_exception();
 if (!failure) throw;  // pthread_exit, as Python does at exit
    }
    work_ = nullptr;
    current_task() = nullptr;
  }
  finish(failure);
}

void Task::finish(std::exception_ptr failure) {
  const std::shared_ptr<Task> keep = std::move(self_);
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
  times_.ended = Clock::now();
  ended_.notify_all();
}

void Task::cancel() {
  Job::cancel();
  if (!dequeue()) return;
  work_ = nullptr;
  finish(std::make_exception_ptr(Cancelled()));
}

bool Task::wait_until(Clock::time_point limit) {
  if (current() == this) fail(ErrorCode::kInvalidArgument, "a task cannot wait for itself");
  const Pause pause;
  std::unique_lock lock(mutex_);
  if (!wait_on(ended_, lock, limit, [this] { return times_.ended.has_value(); })) return false;
  if (failure_) std::rethrow_exception(failure_);
  return true;
}

Task::Times Task::times() const {
  const std::lock_guard lock(mutex_);
  return times_;
}

}  // namespace linnet
