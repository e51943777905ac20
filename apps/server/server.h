#pragma once

#include <functional>
#include <optional>

#include "server/connection.h"
#include "server/settings.h"

namespace linnet::server {

struct Service;

struct Listeners {
  // Made before any voice is loaded, so that a port in use is reported at once.
  explicit Listeners(const Settings& settings);

  Listener http;
  std::optional<Listener> wyoming;
};

// Gives each connection a thread, until SIGTERM or SIGINT. Then it takes no more, and returns when
// the requests in hand have ended. The limit on that, or a second signal, cancels them.
void serve(Listeners listeners, Service& service, const std::function<void()>& on_ready);

}  // namespace linnet::server
