#pragma once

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

  // Calls task(index, thread) for each index in [0, count), with denormals flushed, and returns
  // when all have. `thread` is below size(), and no two running tasks of a loop share it. Tasks
  // must not throw. While the workers serve another caller, this one runs its loop alone.
  template <typename Task>
  void for_each(int64_t count, const Task& task) {
    run({count, &task, [](const void* context, int64_t index, int thread) {
           (*static_cast<const Task*>(context))(index, thread);
         }});
  }

 private:
  struct Loop {
    int64_t count = 0;
    const void* context = nullptr;
    void (*call)(const void* context, int64_t index, int thread) = nullptr;
  };

  void run(const Loop& loop);
  void take_tasks(int thread);
  void work(int thread);
  bool wait_for_tasks();
  void stop();

  std::vector<std::thread> workers_;
  std::atomic<bool> busy_ = false;
  Loop loop_;  // stable while any task is unfinished
  alignas(64) std::atomic<int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
};

}  // namespace linnet
