#include "runtime/scheduler.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/interrupt.h"
#include "base/os/self.h"

namespace linnet {
namespace {

// The innermost job in whose turn this thread is.
Job*& current_job() {
  thread_local Job* job = nullptr;
  return job;
}

}  // namespace

Scheduler::Scheduler(int threads, int lanes)
    : pool_(threads), lanes_(lanes > 0 ? lanes : pool_.size()) {}

std::shared_ptr<Scheduler> Scheduler::shared() {
  static std::mutex mutex;
  static std::weak_ptr<Scheduler> instance;
  static int64_t owner = 0;
  const std::lock_guard lock(mutex);
  // A forked child has none of its parent's threads.
  if (std::exchange(owner, os::process_id()) != os::process_id()) instance.reset();
  std::shared_ptr<Scheduler> scheduler = instance.lock();
  if (scheduler == nullptr) instance = scheduler = std::make_shared<Scheduler>(0);
  return scheduler;
}

size_t Scheduler::waiting() const {
  const std::lock_guard lock(mutex_);
  return queue_.size() - running_.size();
}

bool Scheduler::MoreUrgent::operator()(const Job* a, const Job* b) const {
  return std::tuple(b->urgency_.priority, a->urgency_.deadline, a->ticket_) <
         std::tuple(a->urgency_.priority, b->urgency_.deadline, b->ticket_);
}

void Scheduler::enter(Job& job) {
  queue_.insert(&job);
  job.queued_ = true;
  rebalance();
}

void Scheduler::leave(Job& job) {
  revoke(job);
  queue_.erase(&job);
  job.queued_ = false;
  rebalance();
}

void Scheduler::grant(Job& job) {
  running_.push_back(&job);
  job.running_ = true;
  if (job.lacks_thread_) {
    job.on_granted();
  } else {
    job.granted_.notify_one();
  }
}

void Scheduler::revoke(Job& job) {
  std::erase(running_, &job);
  job.running_ = false;
  job.must_yield_ = false;
}

// The first few in the queue deserve a turn. The others that have one are asked for it.
void Scheduler::rebalance() {
  const Job* last_deserving = nullptr;
  int deserving = 0;
  Priority floor = Priority::kBatch;
  for (Job* job : queue_) {
    if (deserving++ == lanes_ || job->urgency_.priority < floor) break;
    if (job->kind_ == Job::Kind::kParallel) floor = job->urgency_.priority;
    if (!job->running_ && std::ssize(running_) < lanes_) grant(*job);
    last_deserving = job;
  }
  for (Job* job : running_) job->must_yield_ = MoreUrgent()(last_deserving, job);
  pool_.limit_workers(pool_.size() - std::max(static_cast<int>(running_.size()), 1));
}

Job::Job(std::shared_ptr<Scheduler> scheduler, Kind kind)
    : scheduler_(std::move(scheduler)), kind_(kind) {}

Job::Turn::Turn(Job& job) : job_(job) {
  // In this order, a cancel() on another thread cannot be lost.
  job.interrupted_ = false;
  if (job.cancelled_) job.interrupted_ = true;
  if (current_job() == nullptr) job.acquire(/*keeps_ticket=*/false);
  job.lender_ = std::exchange(current_job(), &job);
}

Job::Turn::~Turn() {
  current_job() = std::exchange(job_.lender_, nullptr);
  if (current_job() == nullptr) job_.release();
}

Job::Pause::Pause() : paused_(std::exchange(current_job(), nullptr)) {
  if (paused_ != nullptr) paused_->holder().release();
}

Job::Pause::~Pause() {
  if (paused_ != nullptr) paused_->holder().acquire(/*keeps_ticket=*/true);
  current_job() = paused_;
}

Job& Job::holder() { return lender_ != nullptr ? lender_->holder() : *this; }

void Job::take_ticket() {
  const uint64_t ticket = ++scheduler_->tickets_;
  const Job* parent = current_job() != nullptr ? &current_job()->holder() : nullptr;
  const bool follows = parent != nullptr && parent->scheduler_ == scheduler_;
  ticket_ = {follows ? parent->ticket_.first : ticket, ticket};
}

void Job::acquire(bool keeps_ticket) {
  std::unique_lock lock(scheduler_->mutex_);
  lacks_thread_ = false;
  if (!queued_ && !keeps_ticket) take_ticket();
  if (!queued_) scheduler_->enter(*this);
  await_turn(lock, *this);
}

void Job::release() {
  const std::lock_guard lock(scheduler_->mutex_);
  scheduler_->leave(*this);
}

// A cancelled job goes on at once, as it has only to unwind.
void Job::await_turn(std::unique_lock<std::mutex>& lock, const Job& asker) {
  const auto may_go = [&] { return running_ || asker.is_cancelled(); };
  // A job that shares this one's turn cannot wake it.
  constexpr std::chrono::milliseconds kPoll(5);
  while (!wait_on(granted_, lock, &asker == this ? Clock::time_point::max() : Clock::now() + kPoll,
                  may_go)) {
  }
  if (running_) return;
  scheduler_->grant(*this);
  scheduler_->rebalance();
}

void Job::enqueue() {
  const std::lock_guard lock(scheduler_->mutex_);
  lacks_thread_ = true;
  take_ticket();
  scheduler_->enter(*this);
}

bool Job::dequeue() {
  const std::lock_guard lock(scheduler_->mutex_);
  if (!queued_ || running_ || !lacks_thread_) return false;
  scheduler_->leave(*this);
  return true;
}

void Job::set_urgency(Urgency urgency) {
  const std::lock_guard lock(scheduler_->mutex_);
  if (!queued_) {
    urgency_ = urgency;
    return;
  }
  auto entry = scheduler_->queue_.extract(this);
  urgency_ = urgency;
  scheduler_->queue_.insert(std::move(entry));
  scheduler_->rebalance();
}

void Job::cancel() {
  const std::lock_guard lock(scheduler_->mutex_);
  cancelled_ = true;
  interrupted_ = true;
  granted_.notify_one();
}

bool Job::is_cancelled() const {
  return interrupted_ || (lender_ != nullptr && lender_->is_cancelled());
}

void Job::yield() {
  if (is_interrupted()) interrupted_ = true;
  Job& job = holder();
  if (!job.must_yield_.load(std::memory_order_relaxed) || is_cancelled()) return;
  std::unique_lock lock(job.scheduler_->mutex_);
  job.scheduler_->revoke(job);
  job.scheduler_->rebalance();
  job.await_turn(lock, *this);
}

void Job::checkpoint() {
  yield();
  if (is_cancelled()) throw Cancelled();
}

}  // namespace linnet
