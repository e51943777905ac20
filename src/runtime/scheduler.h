// Decides who computes when several threads want the same cores.
//
// A thread computes only during its Job's turn. Turns go to the most urgent jobs, one for each
// lane, and the pool's workers fill the cores that are left. A job gives way at its checkpoints,
// keeping its place on its own stack, so nothing has to be written as a state machine.
#pragma once

#include <atomic>
#include <chrono>

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/thread_pool.h"

namespace linnet {

using Clock = std::chrono::steady_clock;

enum class Priority : uint8_t { kBatch, kNormal, kRealtime };

// A higher priority goes first, then an earlier deadline, then whoever asked first.
struct Urgency {
  Priority priority = Priority::kNormal;
  Clock::time_point deadline = Clock::time_point::max();
};

// Unwinds a job that was cancelled. It is no Error, since nothing went wrong.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the work was cancelled"; }
};

// Waits until `done()`, or at most until `limit`, which may be the end of time.
template <typename Done>
bool wait_on(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
             Clock::time_point limit, const Done& done) {
  if (limit != Clock::time_point::max()) return changed.wait_until(lock, limit, done);
  changed.wait(lock, done);
  return true;
}

class Job;

// Thread-safe.
class Scheduler {
 public:
  // `threads` is the pool's size, or 0 for the usable cores. `lanes` jobs compute at once; 0 means
  // as many as there are threads.
  explicit Scheduler(int threads, int lanes = 0);

  // The one for all models that ask for no particular number of threads, while any is loaded.
  static std::shared_ptr<Scheduler> shared();

  ThreadPool& pool() { return pool_; }
  int lanes() const { return lanes_; }

  // How many jobs want a turn and lack one.
  size_t waiting() const;

 private:
  friend class Job;

  struct MoreUrgent {
    bool operator()(const Job* a, const Job* b) const;
  };

  // All of these need the lock.
  void enter(Job& job);
  void leave(Job& job);
  void grant(Job& job);
  void revoke(Job& job);
  void rebalance();

  ThreadPool pool_;
  int lanes_;
  mutable std::mutex mutex_;
  std::set<Job*, MoreUrgent> queue_;  // running or waiting
  std::vector<Job*> running_;
  uint64_t tickets_ = 0;
};

// A line of work, done by one thread at a time.
class Job {
 public:
  enum class Kind : uint8_t {
    kParallel,  // runs loops on the pool, so lower priorities leave it all the cores
    kSerial,
  };

  explicit Job(std::shared_ptr<Scheduler> scheduler, Kind kind = Kind::kParallel);
  virtual ~Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Waits for the job's turn, and holds it. Inside another turn, as when a task runs a model, it
  // shares that one, whatever its scheduler: so nobody holds a turn while waiting for a second. A
  // cancelled job does not wait.
  class Turn {
   public:
    explicit Turn(Job& job);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Job& job_;
  };

  // Gives up the calling thread's turn, if it has one, while it waits for other work. That work
  // may need the lane.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Job* paused_;
  };

  ThreadPool& pool() const { return scheduler_->pool(); }  // for loops in its turn

  // These three may be called from any thread. Cancelling lasts until resume(), and at least to the
  // end of the turn that it meets, since a kernel may have stopped short.
  void set_urgency(Urgency urgency);
  void cancel();
  void resume() { cancelled_ = false; }

  // In a turn, on its thread or in its loops.
  bool is_cancelled() const;
  // Waits while more urgent jobs need the cores. Costs a load or two otherwise.
  void yield();
  // The same, and then throws Cancelled if the job is.
  void checkpoint();

 protected:
  // For work that has no thread yet. Once it has a turn, on_granted() is called under the
  // scheduler's lock, and a thread must then open a Turn.
  void enqueue();
  // Takes back enqueue(). False if that is too late.
  bool dequeue();
  virtual void on_granted() {}

 private:
  friend class Scheduler;

  Job& holder();
  void acquire(bool keeps_ticket);
  void release();
  void take_ticket();
  void await_turn(std::unique_lock<std::mutex>& lock, const Job& asker);

  std::shared_ptr<Scheduler> scheduler_;
  Kind kind_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> interrupted_ = false;  // cancelled at some time in this turn
  std::atomic<bool> must_yield_ = false;
  Job* lender_ = nullptr;  // whose turn it shares

  // Under the scheduler's lock.
  Urgency urgency_;
  // When it asked for its turn. A task that another submits goes right after that one, which may
  // well wait for it.
  std::pair<uint64_t, uint64_t> ticket_;
  std::condition_variable granted_;
  bool queued_ = false;
  bool running_ = false;
  bool lacks_thread_ = false;
};

// As wait_on(), but gives up the calling thread's turn if it has to wait.
template <typename Done>
bool wait_out_of_turn(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                      Clock::time_point limit, const Done& done) {
  while (!done()) {
    if (Clock::now() >= limit) return false;
    lock.unlock();
    {
      const Job::Pause pause;
      std::unique_lock waiting(*lock.mutex());
      wait_on(changed, waiting, limit, done);
    }
    lock.lock();
  }
  return true;
}

}  // namespace linnet
