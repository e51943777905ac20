// All that a client sends on one connection, which is a pair of sockets within this process.
#include <sys/socket.h>
#include <array>
#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

#include "base/allocator.h"
#include "base/descriptor.h"
#include "fuzz/target.h"
#include "server/protocols.h"
#include "server/service.h"

namespace linnet::fuzz {
namespace {

server::Service& service_with_tiny_voice() {
  const AllocatorScope lasting(nullptr);
  static server::OfferedExtensions none({}, {});
  static server::Service service = {
      {.max_active = 1, .max_stalled = 1, .max_body = 4096, .max_text = 40},
      {{LINNET_FUZZ_VOICE}, {}, {.model = {.threads = 1, .uses_cache = false}}, none},
      {{}, {}, 0, none}};
  return service;
}

void fuzz_wyoming(std::string_view bytes) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there are sockets to be had");
  const Descriptor client(ends[0]);
  Descriptor served(ends[1]);
  // What does not fit the socket's buffer is left out.
  send(client.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  shutdown(client.get(), SHUT_WR);
  const std::jthread listener([&] {
    std::array<char, 4096> reply{};
    while (recv(client.get(), reply.data(), reply.size(), 0) > 0) {
    }
  });

  const server::Flag draining;
  server::Connection connection(std::move(served), std::chrono::seconds(60), draining, false);
  server::serve_wyoming(connection, service_with_tiny_voice());
}

const Registration kRegistration("wyoming", fuzz_wyoming);

}  // namespace
}  // namespace linnet::fuzz
