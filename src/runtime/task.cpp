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
// there are as many as that takes. One more only starts the others, so that a task for which none
// can be started fails, and does not hold its turn for ever. All end when no task is left.
class TaskThreads {
 public:
  // Never destroyed, since its threads may outlast main().
  static TaskThreads& instance() {
    static auto* threads = new TaskThreads;
    return *threads;
  }

  // Does all that could make start() fail. Either that or forget() must follow.
  void expect() {
    const std::lock_guard lock(mutex_);
    if (!has_foreman_ && !add_thread(&TaskThreads::supervise)) throw no_thread();
    has_foreman_ = true;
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
    (ready_.size() > idle_ ? lacks_threads_ : has_work_).notify_one();
  }

 private:
  static constexpr std::chrono::milliseconds kPatience{200};

  static Error no_thread() { return {ErrorCode::kRuntime, "cannot start a thread for the task"}; }

  bool add_thread(void (TaskThreads::*body)()) {
    try {
      std::thread(body, this).detach();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void run_next(std::unique_lock<std::mutex>& lock, std::exception_ptr failure) {
    Task* task = ready_.front();
    ready_.pop_front();
    lock.unlock();
    task->run(std::move(failure));
    lock.lock();
  }

  void supervise() {
    std::unique_lock lock(mutex_);
    while (true) {
      if (!lacks_threads_.wait_for(lock, kPatience, [this] { return ready_.size() > idle_; })) {
        if (spare_entries_.empty()) break;
      } else if (add_thread(&TaskThreads::work)) {
        ++idle_;
      } else {
        run_next(lock, std::make_exception_ptr(no_thread()));
      }
    }
    has_foreman_ = false;
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (has_work_.wait_for(lock, kPatience, [this] { return !ready_.empty(); })) {
      --idle_;
      run_next(lock, nullptr);
      ++idle_;
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable lacks_threads_;
  std::list<Task*> ready_;
  std::list<Task*> spare_entries_;  // one for each task that is expected
  size_t idle_ = 0;
  bool has_foreman_ = false;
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

void Task::run(std::exception_ptr failure) {
  {
    const Turn turn(*this);
    current_task() = this;
    try {
      if (failure) std::rethrow_exception(failure);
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
  std::unique_lock lock(mutex_);
  if (!wait_out_of_turn(ended_, lock, limit, [this] { return times_.ended.has_value(); }))
    return false;
  if (failure_) std::rethrow_exception(failure_);
  return true;
}

Task::Times Task::times() const {
  const std::lock_guard lock(mutex_);
  return times_;
}

}  // namespace linnet
