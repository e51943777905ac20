#include "server/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <list>
#include <thread>

#include "base/log.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/service.h"

namespace linnet::server {
namespace {

// Connections beyond the limit, on which /health is answered and work is refused.
constexpr int kMaxSurplus = 32;
// A connection that has been idle for less may have a request on its way.
constexpr std::chrono::seconds kMinIdle(1);
constexpr std::chrono::milliseconds kBackOff(50);

std::atomic<int> signals_received = 0;
std::atomic<int> wake_event = -1;

void wake() { eventfd_write(wake_event, 1); }

void on_signal(int /*number*/) {
  const int error = errno;
  ++signals_received;
  wake();
  errno = error;
}

void allow_many_files() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Only the thread that runs it touches the list of clients.
class Server {
 public:
  explicit Server(Service& service) : service_(service) {
    wake_event = wake_.descriptor();
    std::signal(SIGTERM, on_signal);
    std::signal(SIGINT, on_signal);
  }

  // Whatever is left is cancelled.
  ~Server() {
    for (Client& client : clients_) client.connection.drop();
    clients_.clear();
    wake_event = -1;
  }

  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  void accept_until_signal(Listeners listeners) {
    const auto serve_as_http = [this, loopback = listeners.http.is_loopback](Connection& client) {
      serve_http(client, service_, loopback);
    };
    const auto serve_as_wyoming = [this](Connection& client) { serve_wyoming(client, service_); };
    // The last round takes those who connected before the signal.
    for (bool is_last = false; !is_last;) {
      const bool has_room = count() < service_.settings.max_connections + kMaxSurplus;
      wait(has_room ? listeners.http.socket.get() : -1,
           has_room && listeners.wyoming ? listeners.wyoming->socket.get() : -1, -1);
      is_last = signals_received > 0;
      accept_all(listeners.http, serve_as_http);
      if (listeners.wyoming) accept_all(*listeners.wyoming, serve_as_wyoming);
    }
  }

  void drain() {
    draining_.set();
    const Clock::time_point limit = Clock::now() + in_seconds(service_.settings.drain_timeout);
    while (!clients_.empty() && signals_received < 2 && Clock::now() < limit) {
      wait(-1, -1, kBackOff.count());
    }
    const Admission::Load load = service_.admission.load();
    if (const int left = load.active + load.queued + load.stalled; left > 0) {
      warn(fmt::format("stopping with {} request{} unfinished", left, left == 1 ? "" : "s"));
    }
  }

 private:
  using Protocol = std::function<void(Connection&)>;

  struct Client {
    Client(Descriptor socket, Clock::duration timeout, const Flag& draining, bool is_surplus)
        : connection(std::move(socket), timeout, draining, is_surplus) {}

    Connection connection;
    std::atomic<bool> is_done = false;
    bool is_dropped = false;
    std::jthread thread;
  };

  int count() const { return static_cast<int>(clients_.size()); }

  // For a new connection, a signal, or the end of a client, which it then forgets.
  void wait(int first_listener, int second_listener, int milliseconds) {
    std::array<pollfd, 3> watched = {pollfd{wake_.descriptor(), POLLIN, 0},
                                     pollfd{first_listener, POLLIN, 0},
                                     pollfd{second_listener, POLLIN, 0}};
    poll(watched.data(), watched.size(), milliseconds);
    eventfd_t times = 0;
    if (watched[0].revents != 0) eventfd_read(wake_.descriptor(), &times);
    clients_.remove_if([](const Client& client) { return client.is_done.load(); });
    service_.metrics.connections = count();
  }

  void accept_all(const Listener& listener, const Protocol& protocol) {
    while (count() < service_.settings.max_connections + kMaxSurplus) {
      Descriptor socket(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (socket) {
        start(std::move(socket), protocol);
        continue;
      }
      // For lack of files or memory. The connection waits in the kernel meanwhile.
      if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(kBackOff);
      return;
    }
  }

  // Whether there is room for one more, if need be at the cost of the longest idle.
  bool make_room() {
    int regular = 0;
    Client* idlest = nullptr;
    Clock::time_point since = Clock::now() - kMinIdle;
    for (Client& client : clients_) {
      if (client.connection.is_surplus() || client.is_dropped || client.is_done) continue;
      ++regular;
      if (client.connection.idle_since() >= since) continue;
      idlest = &client;
      since = client.connection.idle_since();
    }
    if (regular < service_.settings.max_connections) return true;
    if (idlest == nullptr) return false;
    idlest->is_dropped = true;
    idlest->connection.drop();
    return true;
  }

  void start(Descriptor socket, const Protocol& protocol) {
    const bool is_surplus = !make_room();
    Client& client = clients_.emplace_back(std::move(socket), in_seconds(service_.settings.timeout),
                                           draining_, is_surplus);
    service_.metrics.connections = count();
    const auto run = [&client, protocol] {
      try {
        protocol(client.connection);
      } catch (const std::exception& error) {
        log_message(LogLevel::kError, error.what());
      }
      client.is_done = true;
      wake();
    };
    try {
      client.thread = std::jthread(run);
    } catch (const std::system_error& error) {
      warn(fmt::format("a connection is refused for lack of a thread: {}", error.what()));
      clients_.pop_back();
    }
  }

  Service& service_;
  Flag wake_;  // only its descriptor is used
  Flag draining_;
  std::list<Client> clients_;
};

}  // namespace

Listeners::Listeners(const Settings& settings) : http(settings.host, settings.port) {
  if (settings.wyoming_port) wyoming.emplace(settings.host, *settings.wyoming_port);
}

void serve(Listeners listeners, Service& service, const std::function<void()>& on_ready) {
  allow_many_files();
  Server server(service);
  on_ready();
  server.accept_until_signal(std::move(listeners));
  server.drain();
}

}  // namespace linnet::server
