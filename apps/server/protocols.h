// What answers clients. Each protocol has a file of its own.
#pragma once

#include <string_view>
#include <vector>

#include "server/connection.h"

namespace linnet::server {

class Exchange;
struct Service;

inline constexpr std::string_view kJsonType = "application/json";

struct Route {
  std::string_view method;  // a route for GET takes HEAD too
  std::string_view path;    // a final * stands for anything
  // Replies, or throws. The head of the request has been read, and access checked.
  void (*answer)(Exchange&, Service&);
  bool needs_key = true;
  bool (*takes)(const Exchange&) = nullptr;  // if it shares its path with a later route
};

std::vector<Route> openai_routes();
std::vector<Route> song_routes();
std::vector<Route> completion_routes();
std::vector<Route> embedding_routes();
std::vector<Route> transcription_routes();
std::vector<Route> piper_routes();

// These answer requests until the connection ends.
void serve_http(Connection& connection, Service& service, bool is_on_loopback);
void serve_wyoming(Connection& connection, Service& service);

// Counts a request that has ended, and logs it if that is wanted.
void record_request(Service& service, std::string_view route, int status, Clock::time_point start);

}  // namespace linnet::server
