#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/scheduler.h"

namespace linnet {

// A function that runs on a thread of ours when its turn comes. Models that it runs share that
// turn, and so its urgency and its cancelling. Thread-safe.
class Task final : private Job, public std::enable_shared_from_this<Task> {
 public:
  struct Options {
    Urgency urgency;
    bool expires = false;  // once the deadline has passed, it fails in place of starting
  };

  struct Times {
    Clock::time_point submitted;
    std::optional<Clock::time_point> started;
    std::optional<Clock::time_point> ended;
  };

  // `work` is destroyed before any wait returns.
  static std::shared_ptr<Task> make(std::shared_ptr<Scheduler> scheduler, const Options& options,
                                    std::function<void()> work);
  ~Task() override;

  // Once. It then runs whether or not it is kept. All that can fail was done by make().
  void start();

  // The one that this thread is running, or null.
  static Task* current();

  // False if it has not ended by then. Otherwise throws what it threw, which may be Cancelled.
  bool wait_until(Clock::time_point limit);

  // One that has not started never will. One that has is told at its next checkpoint.
  void cancel();
  using Job::checkpoint;

  const Options& options() const { return options_; }
  Times times() const;

 private:
  friend class TaskThreads;

  Task(std::shared_ptr<Scheduler> scheduler, const Options& options, std::function<void()> work);

  void on_granted() override;
  void run(std::exception_ptr failure);  // or fails with that
  void finish(std::exception_ptr failure);

  Options options_;
  std::function<void()> work_;
  std::shared_ptr<Task> self_;  // until it ends
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  Times times_;
  std::exception_ptr failure_;
  bool was_granted_ = false;
};

}  // namespace linnet
