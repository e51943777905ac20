#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <system_error>

#include "base/cpu_count.h"
#include "base/error.h"
#include "base/float_mode.h"

namespace linnet {
namespace {

// Longer than the serial stretches inside a run, and too short to matter between runs.
constexpr std::chrono::microseconds kSpinTime(500);

// Spins for a few microseconds at most, then lets another thread have the core.
template <typename Condition>
bool spin_briefly(const Condition& done) {
  for (int i = 0; i < 256; ++i) {
    if (done()) return true;
#if defined(__SSE2__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(ErrorCode::kInvalidArgument, "cannot use {} threads: the limit is {}", threads,
         kMaxThreads);
  }
  const int count = threads > 0 ? threads : std::min(usable_cpu_count(), kMaxThreads);
  try {
    for (int thread = 1; thread < count; ++thread) {
      workers_.emplace_back([this, thread] { work(thread); });
    }
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorCode::kRuntime, "cannot start {} threads: {}", count, error.what());
  } catch (...) {
    stop();  // a thread that is destroyed unjoined ends the process
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  allow_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::limit_workers(int count) {
  if (worker_limit_.exchange(count) >= count) return;
  const std::lock_guard lock(sleep_mutex_);
  allow_.notify_all();
  if (find_tasks(0) != nullptr) wake_.notify_all();
}

void ThreadPool::run(const Loop& loop) {
  const FlushDenormals flush;
  SharedLoop* shared = loop.count <= 1 || workers_.empty() ? nullptr : find_free_loop();
  if (shared == nullptr) {
    for (int64_t index = 0; index < loop.count; ++index) loop.call(loop.context, index, 0);
    return;
  }
  shared->loop = loop;
  shared->unfinished = loop.count;
  shared->unclaimed = loop.count;
  wake_workers();
  while (shared->run_a_task(0)) {
  }
  while (!spin_briefly([shared] { return shared->unfinished == 0; })) {
  }
  shared->in_use = false;
}

ThreadPool::SharedLoop* ThreadPool::find_free_loop() {
  for (SharedLoop& shared : loops_) {
    if (!shared.in_use.exchange(true)) return &shared;
  }
  return nullptr;
}

// Later loops go first, since the caller of an earlier one may have been made to yield to them.
ThreadPool::SharedLoop* ThreadPool::find_tasks(int thread) {
  if (thread > worker_limit_) return nullptr;
  for (SharedLoop& shared : std::views::reverse(loops_)) {
    if (shared.unclaimed > 0) return &shared;
  }
  return nullptr;
}

void ThreadPool::wake_workers() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(sleep_mutex_);
  wake_.notify_all();
}

// A successful claim keeps the loop alive, so a late worker never reads a stale one.
bool ThreadPool::SharedLoop::run_a_task(int thread) {
  int64_t left = unclaimed;
  while (left > 0) {
    if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
    loop.call(loop.context, loop.count - left, thread);
    --unfinished;
    return true;
  }
  return false;
}

void ThreadPool::work(int thread) {
  const FlushDenormals flush;
  while (!stopping_) {
    if (SharedLoop* shared = find_tasks(thread)) {
      shared->run_a_task(thread);
    } else {
      wait_for_tasks(thread);
    }
  }
}

void ThreadPool::wait_for_tasks(int thread) {
  const auto allowed = [&] { return thread <= worker_limit_ || stopping_; };
  if (!allowed()) {
    std::unique_lock lock(sleep_mutex_);
    allow_.wait(lock, allowed);
    return;
  }
  const auto changed = [&] { return find_tasks(thread) != nullptr || !allowed() || stopping_; };
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!spin_briefly(changed)) {
    if (std::chrono::steady_clock::now() < deadline) continue;
    std::unique_lock lock(sleep_mutex_);
    ++sleepers_;
    wake_.wait(lock, changed);
    --sleepers_;
    break;
  }
}

}  // namespace linnet
