#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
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
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Loop& loop) {
  const FlushDenormals flush;
  if (loop.count <= 1 || workers_.empty() || busy_.exchange(true)) {
    for (int64_t index = 0; index < loop.count; ++index) loop.call(loop.context, index, 0);
    return;
  }
  loop_ = loop;
  unfinished_ = loop.count;
  unclaimed_ = loop.count;
  if (sleepers_ > 0) {
    const std::lock_guard lock(sleep_mutex_);
    wake_.notify_all();
  }
  take_tasks(0);
  while (!spin_briefly([this] { return unfinished_ == 0; })) {
  }
  busy_ = false;
}

// A successful claim keeps the loop alive, so a late worker never reads a stale one.
void ThreadPool::take_tasks(int thread) {
  int64_t left = unclaimed_;
  while (left > 0) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    loop_.call(loop_.context, loop_.count - left, thread);
    --unfinished_;
    left = unclaimed_;
  }
}

void ThreadPool::work(int thread) {
  const FlushDenormals flush;
  while (wait_for_tasks()) take_tasks(thread);
}

bool ThreadPool::wait_for_tasks() {
  const auto needed = [this] { return unclaimed_ > 0 || stopping_; };
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!spin_briefly(needed)) {
    if (std::chrono::steady_clock::now() < deadline) continue;
    std::unique_lock lock(sleep_mutex_);
    ++sleepers_;
    wake_.wait(lock, needed);
    --sleepers_;
    break;
  }
  return !stopping_;
}

}  // namespace linnet
