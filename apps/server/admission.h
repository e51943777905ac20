// Decides which requests are worked on, which wait, and which are refused.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "server/refusal.h"

namespace linnet::server {

// The scheduler shares the cores among the requests that are active. Each of those has working
// memory of its own, so the rest wait here, in order of arrival. Thread-safe.
class Admission {
 public:
  struct Load {
    int active = 0;
    int queued = 0;
    int stalled = 0;  // waiting for their clients
  };

  // A request's place, from its arrival to its end.
  class Ticket {
   public:
    // Throws a Refusal if there is none.
    explicit Ticket(Admission& admission) : admission_(admission) {
      const std::lock_guard lock(admission_.mutex_);
      const Load& load = admission_.load_;
      if (load.active + load.queued + load.stalled >= admission_.max_in_all_) {
        throw Refusal(429, "overloaded", "the server is too busy; try again in a moment");
      }
      admission_.queue_.push_back(this);
      ++*count_;
      admission_.admit();
    }

    ~Ticket() {
      const std::lock_guard lock(admission_.mutex_);
      std::erase(admission_.queue_, this);
      --*count_;
      admission_.admit();
    }

    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // False if its turn has not come within that time.
    bool await_turn(std::chrono::milliseconds patience) {
      std::unique_lock lock(admission_.mutex_);
      return admitted_.wait_for(lock, patience, [&] { return count_ != &admission_.load_.queued; });
    }

    // A request that goes at its client's pace needs little of the cores, and must not keep others
    // waiting. It goes on, but no longer counts as active. It still has its working memory, so only
    // `max_stalled` such requests are replaced.
    void step_aside() {
      const std::lock_guard lock(admission_.mutex_);
      count_as(admission_.load_.stalled);
      admission_.admit();
    }

   private:
    friend class Admission;

    void count_as(int& count) {
      --*count_;
      count_ = &count;
      ++*count_;
    }

    Admission& admission_;
    int* count_ = &admission_.load_.queued;  // the one that includes this ticket
    std::condition_variable admitted_;
  };

  Admission(int max_active, int max_stalled, int max_queue)
      : max_active_(max_active),
        max_begun_(max_active + max_stalled),
        max_in_all_(max_active + max_queue) {}

  Load load() const {
    const std::lock_guard lock(mutex_);
    return load_;
  }

 private:
  bool has_room() const {
    return load_.active < max_active_ && load_.active + load_.stalled < max_begun_;
  }

  void admit() {
    for (; !queue_.empty() && has_room(); queue_.pop_front()) {
      queue_.front()->count_as(load_.active);
      queue_.front()->admitted_.notify_one();
    }
  }

  const int max_active_;
  const int max_begun_;
  const int max_in_all_;
  mutable std::mutex mutex_;
  std::deque<Ticket*> queue_;
  Load load_;
};

}  // namespace linnet::server
