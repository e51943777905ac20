// What computing a request takes, for all but speech.
#pragma once

#include <functional>
#include <thread>

#include "runtime/scheduler.h"
#include "server/connection.h"
#include "server/service.h"

namespace linnet::server {

// Until the ticket's turn comes. Throws ClientGone if the client leaves first.
void wait_in_queue(Admission::Ticket& ticket, Service& service, const Connection& connection);

// A request's place among the active ones. The work is done on the connection's own thread.
class ModelJob {
 public:
  // Waits in the queue. Throws a Refusal if that is full.
  ModelJob(Service& service, Connection& connection);
  ~ModelJob();
  ModelJob(const ModelJob&) = delete;
  ModelJob& operator=(const ModelJob&) = delete;

  // What `work` gives, which computes as `job`. If the client leaves, that is cancelled between two
  // steps of the model, and this throws ClientGone. The job is then fit for other work.
  template <typename Work>
  auto run(Job& job, const Work& work) const {
    return run([&] { job.cancel(); }, [&] { job.resume(); }, work);
  }

  // The same for work that `cancel` stops, from another thread. `resume` follows the work.
  template <typename Work>
  auto run(const std::function<void()>& cancel, const std::function<void()>& resume,
           const Work& work) const {
    try {
      const Watch watch(connection_, cancel, resume);
      return work();
    } catch (const Cancelled&) {
      throw ClientGone();
    }
  }

 private:
  class Watch {
   public:
    Watch(const Connection& connection, const std::function<void()>& cancel,
          const std::function<void()>& resume);
    ~Watch();
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    const std::function<void()>& resume_;
    std::jthread thread_;
  };

  Connection& connection_;
  Admission::Ticket ticket_;
};

}  // namespace linnet::server
