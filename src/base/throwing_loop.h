#pragma once

#include <exception>
#include <vector>

#include "base/thread_pool.h"

namespace linnet {

// As ThreadPool::for_each, but tasks may throw, and the first one's exception is passed on. With no
// pool, the caller runs them all.
template <typename Task>
void for_each_or_throw(ThreadPool* pool, int64_t count, const Task& task) {
  if (pool == nullptr || count < 2) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  std::vector<std::exception_ptr> failures(count);
  pool->for_each(count, [&](int64_t index, int thread) {
    try {
      task(index, thread);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace linnet
