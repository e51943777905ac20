// TCP sockets, on which every wait has a limit.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace linnet::server {

using Clock = std::chrono::steady_clock;

// How long it may take to notice that a client has left, or has sent more.
inline constexpr std::chrono::milliseconds kPoll{20};

Clock::duration in_seconds(double seconds);
double seconds_since(Clock::time_point start);

struct Listener {
  // `host` is a name or an address. Port 0 takes any that is free.
  Listener(const std::string& host, int port);

  Descriptor socket;
  std::string address;  // as bound: "127.0.0.1:5000", "[::1]:5000"
  bool is_loopback = false;
};

// Once set, it stays so, and its descriptor is readable.
class Flag {
 public:
  Flag();
  void set();
  bool is_set() const { return is_set_; }
  int descriptor() const { return event_.get(); }

 private:
  Descriptor event_;
  std::atomic<bool> is_set_ = false;
};

// For one thread, but for has_ended(), idle_since() and drop().
class Connection {
 public:
  enum class Arrival : uint8_t { kData, kEnd, kTimeout };

  // One beyond the limit on connections is surplus: it gets a short time, and no work.
  Connection(Descriptor socket, Clock::duration timeout, const Flag& draining, bool is_surplus);

  Clock::duration timeout() const { return timeout_; }
  bool is_surplus() const { return is_surplus_; }
  bool is_last_request() const { return is_surplus_ || draining_.is_set(); }

  // What has arrived, and has not been consumed.
  std::string_view input() const { return std::string_view(input_).substr(consumed_); }
  void consume(size_t bytes) { consumed_ += bytes; }
  Arrival receive(Clock::time_point limit);

  // Until a request begins to arrive. False if none will, or the server is draining.
  bool await_request(Clock::time_point limit);

  // Throws ClientGone, also if the client takes nothing for timeout().
  void send(std::string_view bytes);
  // Called when send() has been kept waiting for a while.
  void on_stall(std::function<void()> callback) { on_stall_ = std::move(callback); }

  bool has_ended() const;  // the client sends no more, which is all that TCP shows of its leaving
  bool is_broken() const;  // nor can it receive

  // Closing with unread input would reset the connection, and the client could lose the reply. So
  // this discards what still comes, for a moment.
  void finish();
  // Makes closing a reset, which no client takes for the end of a reply.
  void reset();

  // From here to the next await_request(), it is not dropped to make room for another.
  void begin_work() { idle_since_ = Clock::time_point::max(); }
  Clock::time_point idle_since() const { return idle_since_; }
  void drop();

 private:
  int poll_for(int events, Clock::time_point limit, bool ends_on_draining = false) const;

  Descriptor socket_;
  Clock::duration timeout_;
  const Flag& draining_;
  bool is_surplus_;
  bool is_reset_ = false;
  std::string input_;
  size_t consumed_ = 0;
  std::function<void()> on_stall_;
  std::atomic<Clock::time_point> idle_since_ = Clock::now();
};

}  // namespace linnet::server
