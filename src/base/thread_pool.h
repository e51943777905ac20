#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace linnet {

inline constexpr int kMaxThreads = 256;

// Runs loops on the calling thread and `size() - 1` workers. A worker spins briefly between loops,
// since a model's steps follow each other within microseconds, and then sleeps.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // 0: usable_cpu_count()
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Lets only this many workers take tasks, since callers occupy the other cores.
  void limit_workers(int count);

  // Calls task(index, thread) for each index in [0, count), with denormals flushed, and returns
  // when all have. `thread` is below size(), and no two running tasks of a loop share it; the
  // caller's is 0. Tasks must not throw. Several callers share the workers.
  template <typename Task>
  void for_each(int64_t count, const Task& task) {
    run({count, &task, [](const void* context, int64_t index, int thread) {
           (*static_cast<const Task*>(context))(index, thread);
         }});
  }

 private:
  // Any further caller runs its loop alone.
  static constexpr size_t kMaxSharedLoops = 8;

  struct Loop {
    int64_t count = 0;
    const void* context = nullptr;
    void (*call)(const void* context, int64_t index, int thread) = nullptr;
  };

  struct SharedLoop {
    std::atomic<bool> in_use = false;
    Loop loop;  // stable while any task is unfinished
    alignas(64) std::atomic<int64_t> unclaimed = 0;
    alignas(64) std::atomic<int64_t> unfinished = 0;

    bool run_a_task(int thread);
  };

  void run(const Loop& loop);
  SharedLoop* find_free_loop();
  SharedLoop* find_tasks(int thread);
  void wake_workers();
  void work(int thread);
  void wait_for_tasks(int thread);
  void stop();

  std::array<SharedLoop, kMaxSharedLoops> loops_;
  std::vector<std::thread> workers_;
  std::atomic<int> worker_limit_ = kMaxThreads;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;   // for the workers within the limit
  std::condition_variable allow_;  // for the others
};

}  // namespace linnet
