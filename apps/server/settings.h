#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet::server {

// docs/server.md explains each of these, under its flag.
struct Settings {
  std::string host = "127.0.0.1";
  int port = 5000;
  std::optional<int> wyoming_port;

  std::string api_key;                       // empty for none
  std::vector<std::string> allowed_hosts;    // without ports
  std::vector<std::string> allowed_origins;  // as browsers send them

  int max_active = 0;    // 0: by the number of cores
  int max_stalled = -1;  // -1: by the voices
  int max_queue = 64;
  int max_connections = 256;
  uint64_t max_body = uint64_t{1} << 20;     // bytes
  uint64_t max_text = 50'000;                // characters
  uint64_t max_upload = uint64_t{25} << 20;  // bytes
  double max_audio = 7200;                   // seconds
  int kept_contexts = 4;
  bool truncates = false;
  double timeout = 60;  // seconds
  double drain_timeout = 30;
  bool logs_requests = false;
};

}  // namespace linnet::server
