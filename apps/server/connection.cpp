#include "server/connection.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "server/refusal.h"

namespace linnet::server {
namespace {

constexpr std::chrono::milliseconds kStall(250);
constexpr std::chrono::seconds kSurplusTimeout(1);
constexpr std::chrono::seconds kLongestLinger(5);
constexpr std::chrono::seconds kLingerSilence(1);

// By default the kernel takes megabytes. They would be computed for a client that has stopped
// listening, and would hide the progress of one that listens in real time.
constexpr int kUnsentBytes = 64 << 10;

template <typename Value>
void set_option(const Descriptor& socket, int level, int name, const Value& value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// The numeric host and port to which a socket is bound.
std::pair<std::string, std::string> bound_address(const Descriptor& socket) {
  sockaddr_storage storage = {};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> port = {};
  getsockname(socket.get(), address, &size);
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

}  // namespace

Clock::duration in_seconds(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Listener::Listener(const std::string& host, int port) {
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const std::string name = has_brackets ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    fail(ErrorCode::kIo, "cannot listen on '{}': {}; give --host an address of this machine", host,
         gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // For a name with both kinds of address, such as localhost, every client can reach IPv4.
  const addrinfo* choice = found;
  while (choice != nullptr && choice->ai_family != AF_INET) choice = choice->ai_next;
  if (choice == nullptr) choice = found;

  socket = Descriptor(::socket(choice->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (socket && choice->ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (!socket || bind(socket.get(), choice->ai_addr, choice->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    const int error = errno;
    const bool blames_port = error == EADDRINUSE || error == EACCES;
    fail(ErrorCode::kIo, "cannot listen on port {} of {}: {}; choose another {}", port, host,
         system_message(error), blames_port ? "port" : "--host");
  }
  const auto [number, service] = bound_address(socket);
  address = (choice->ai_family == AF_INET6 ? "[" + number + "]" : number) + ":" + service;
  is_loopback = number.starts_with("127.") || number.starts_with("::ffff:127.") || number == "::1";
}

Flag::Flag() : event_(eventfd(0, EFD_CLOEXEC)) {
  if (!event_) fail(ErrorCode::kIo, "cannot make an event: {}", system_message(errno));
}

void Flag::set() {
  is_set_ = true;
  eventfd_write(event_.get(), 1);
}

Connection::Connection(Descriptor socket, Clock::duration timeout, const Flag& draining,
                       bool is_surplus)
    : socket_(std::move(socket)),
      timeout_(is_surplus ? kSurplusTimeout : timeout),
      draining_(draining),
      is_surplus_(is_surplus) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kUnsentBytes);
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
}

// Which of the events happened, with any error or hang-up; none if the time ran out.
int Connection::poll_for(int events, Clock::time_point limit, bool ends_on_draining) const {
  constexpr int64_t kLongestMilliseconds = 3'600'000;
  std::array<pollfd, 2> watched = {
      pollfd{.fd = socket_.get(), .events = static_cast<int16_t>(events)},
      pollfd{.fd = draining_.descriptor(), .events = POLLIN}};
  while (true) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(limit - Clock::now()).count();
    const int ready = poll(watched.data(), ends_on_draining ? 2 : 1,
                           static_cast<int>(std::clamp<int64_t>(left, 0, kLongestMilliseconds)));
    if (ready > 0) return watched[0].revents;
    if (ready < 0 && errno != EINTR) return POLLERR;
    if (ready == 0 && left <= kLongestMilliseconds) return 0;
  }
}

Connection::Arrival Connection::receive(Clock::time_point limit) {
  input_.erase(0, std::exchange(consumed_, 0));
  std::array<char, 16 << 10> block;
  while (poll_for(POLLIN, limit) != 0) {
    const ssize_t count = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count <= 0) return Arrival::kEnd;
    input_.append(block.data(), count);
    return Arrival::kData;
  }
  return Arrival::kTimeout;
}

bool Connection::await_request(Clock::time_point limit) {
  idle_since_ = Clock::now();
  if (!input().empty()) return true;
  return poll_for(POLLIN, limit, /*ends_on_draining=*/true) != 0 &&
         receive(limit) == Arrival::kData;
}

void Connection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(count);
      continue;
    }
    if (errno != EAGAIN && errno != EINTR) throw ClientGone();
    const Clock::time_point start = Clock::now();
    if (poll_for(POLLOUT, start + kStall) != 0) continue;
    if (on_stall_) on_stall_();
    if (poll_for(POLLOUT, start + timeout_) != 0) continue;
    reset();
    throw ClientGone();
  }
}

bool Connection::has_ended() const { return poll_for(POLLRDHUP, {}) != 0; }

bool Connection::is_broken() const { return poll_for(0, {}) != 0; }

void Connection::finish() {
  if (is_reset_) return;
  idle_since_ = Clock::now();
  shutdown(socket_.get(), SHUT_WR);
  const Clock::time_point limit =
      Clock::now() + std::min<Clock::duration>(kLongestLinger, timeout_);
  do {
    consumed_ = input_.size();
  } while (Clock::now() < limit && receive(Clock::now() + kLingerSilence) == Arrival::kData);
}

void Connection::reset() {
  is_reset_ = true;
  set_option(socket_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

void Connection::drop() { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace linnet::server
