#include "server/model_job.h"

#include <condition_variable>
#include <mutex>

namespace linnet::server {
namespace {

void cancel_if_left(const std::stop_token& stop, const Connection& connection,
                    const std::function<void()>& cancel) {
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  while (!connection.has_ended()) {
    if (sleep.wait_for(lock, stop, kPoll, [&] { return stop.stop_requested(); })) return;
  }
  cancel();
}

}  // namespace

void wait_in_queue(Admission::Ticket& ticket, Service& service, const Connection& connection) {
  const Clock::time_point arrival = Clock::now();
  while (!ticket.await_turn(kPoll)) {
    if (connection.has_ended()) throw ClientGone();
  }
  service.metrics.queue_seconds.add(seconds_since(arrival));
}

ModelJob::ModelJob(Service& service, Connection& connection)
    : connection_(connection), ticket_(service.admission) {
  wait_in_queue(ticket_, service, connection_);
  connection_.on_stall([this] { ticket_.step_aside(); });
}

ModelJob::~ModelJob() { connection_.on_stall({}); }

ModelJob::Watch::Watch(const Connection& connection, const std::function<void()>& cancel,
                       const std::function<void()>& resume)
    : resume_(resume), thread_(cancel_if_left, std::cref(connection), std::cref(cancel)) {}

ModelJob::Watch::~Watch() {
  thread_.request_stop();
  thread_.join();
  resume_();
}

}  // namespace linnet::server
